"""Fast, exact sequence ops that need only NumPy."""

from seqops._ngram.model import NGramModel

__all__ = ["NGramModel"]

__version__ = "0.4.0"
