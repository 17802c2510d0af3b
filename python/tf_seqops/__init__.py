"""Fast, exact sequence ops for TensorFlow: CTC, transducers, masked pooling and beam search."""

__version__ = "0.4.0"

try:
    import tensorflow as _  # noqa: F401
except ModuleNotFoundError as _error:
    if _error.name != "tensorflow":
        raise
    raise ModuleNotFoundError(
        "tf-seqops needs TensorFlow. Run `pip install tensorflow`, or `tensorflow-cpu`.",
        name="tensorflow",
    ) from None

from seqops._ops.ctc import Alignment, Decoded
from tf_seqops import _sibling, compat, layers, losses, metrics, models  # noqa: F401
from tf_seqops._beams.gather_tree import gather_tree
from tf_seqops._beams.gather_tree_from_array import gather_tree_from_array
from tf_seqops._beams.search import Beams, beam_search
from tf_seqops._beams.tile_batch import tile_batch
from tf_seqops._ctc.align import ctc_align
from tf_seqops._ctc.beam import ctc_beam_search_decode
from tf_seqops._ctc.confidences import ctc_confidences
from tf_seqops._ctc.greedy import ctc_greedy_decode
from tf_seqops._ctc.loss import ctc_loss
from tf_seqops._edit_distance.edit_distance import edit_distance
from tf_seqops._ngram.model import NGramModel
from tf_seqops._pooling.masked_mean import masked_mean
from tf_seqops._runtime.dispatch import portable
from tf_seqops._runtime.info import library_path, runtime_info
from tf_seqops._text.decoder import TextDecoder
from tf_seqops._text.error_rate import error_rate
from tf_seqops._text.reader import TransducerReader
from tf_seqops._text.stream import TextStream
from tf_seqops._text.subtitles import subtitles
from tf_seqops._text.transcripts import Transcripts
from tf_seqops._transducer.align import transducer_align
from tf_seqops._transducer.decode import Emitted, transducer_decode
from tf_seqops._transducer.joint_loss import transducer_joint_loss
from tf_seqops._transducer.loss import transducer_loss
from tf_seqops._transducer.simple_loss import transducer_simple_loss
from tf_seqops._vocabulary.vocabulary import Vocabulary

# The reference lists each family's names in this order.
__all__ = [  # noqa: RUF022
    "ctc_loss", "ctc_greedy_decode", "ctc_beam_search_decode", "Decoded",
    "ctc_align", "Alignment", "ctc_confidences", "edit_distance", "masked_mean",
    "transducer_joint_loss", "transducer_simple_loss", "transducer_loss",
    "transducer_decode", "Emitted", "transducer_align",
    "beam_search", "Beams", "tile_batch", "gather_tree", "gather_tree_from_array",
    "TextDecoder", "Transcripts", "TextStream", "TransducerReader",
    "Vocabulary", "NGramModel", "subtitles", "error_rate",
    "portable", "runtime_info", "library_path", "compat",
    "layers", "losses", "metrics", "models",
]  # fmt: skip
