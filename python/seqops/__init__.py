"""Reads text from a CTC model's logits. It needs only NumPy.

`seqops.torch` and `seqops.jax` have the losses. Import the one that you need.
"""

from seqops._ngram.model import NGramModel
from seqops._text.decoder import TextDecoder
from seqops._text.error_rate import error_rate
from seqops._text.stream import TextStream
from seqops._text.subtitles import subtitles
from seqops._text.transcript import Transcript, Word
from seqops._vocabulary.vocabulary import Vocabulary

# The reference lists the names in this order.
__all__ = [  # noqa: RUF022
    "TextDecoder", "Transcript", "Word", "TextStream", "Vocabulary", "NGramModel",
    "subtitles", "error_rate",
]  # fmt: skip

__version__ = "0.4.0"
