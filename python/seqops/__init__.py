"""Fast, exact sequence ops that need only NumPy."""

from seqops._ngram.model import NGramModel

__all__ = ["NGramModel"]
