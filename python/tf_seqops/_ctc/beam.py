"""CTC beam search."""

from typing import Any

from seqops._ops.ctc import Decoded
from tf_seqops._arguments import scalars
from tf_seqops._ctc import beam_portable
from tf_seqops._ctc.frames import OVER_LOGITS, Frames, to_decoded_frames
from tf_seqops._ctc.used_frames import as_logits
from tf_seqops._runtime import Op, interruptibly, public

_SEARCH = Op("CtcBeamSearchDecode", None, OVER_LOGITS, cpu_only=True)


@public
def ctc_beam_search_decode(
    logits: Any,
    logit_length: Any,
    *,
    beam_width: int = 16,
    top_paths: int = 1,
    logits_time_major: bool = True,
    blank_index: int = 0,
    from_logits: bool | None = None,
) -> Decoded:
    """Searches for the likeliest labels, adding up the different paths that spell each one.

    Here the one best path is all blanks, but three others together are likelier:

    >>> logits = tf.math.log([[[0.6, 0.4]], [[0.6, 0.4]]])
    >>> decoded = tf_seqops.ctc_beam_search_decode(logits, None, top_paths=2)
    >>> decoded.tokens[0].numpy().tolist(), tf.exp(decoded.log_probs[0]).numpy().round(2)
    ([[1, -1], [-1, -1]], array([0.64, 0.36], dtype=float32))

    Args:
        logits: `[T, B, C]` logits or log-probabilities, where C counts the blank. The Keras mask of
            batch-major ones applies. They may also be ragged `[B, None, C]`, or a list of `[T, C]`
            arrays of different lengths.
        logit_length: `[B]` numbers of frames in use, or `None` for all.
        beam_width: How many unfinished labels are kept after each frame.
        top_paths: How many labels are returned, from 1 to `beam_width`.
        logits_time_major: If false, the logits are `[B, T, C]`, as a Keras model gives them.
        blank_index: The blank's class. A negative one counts from the end.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.

    Returns:
        `Decoded`, with `tokens [B, top_paths, T]`, `lengths [B, top_paths]` and
        `log_probs [B, top_paths]`, best first. If the beam ends with too few labels, the rest have
        length 0 and `-inf`. The scores have no gradient: for one, give the tokens to `ctc_loss`.
    """
    width, paths = to_beam_sizes(beam_width, top_paths)
    frames = to_decoded_frames(logits, logit_length, logits_time_major, blank_index)
    return search_frames(as_logits(frames, from_logits), width, paths)


def to_beam_sizes(beam_width: Any, top_paths: Any) -> tuple[int, int]:
    """Converts both arguments, and checks their ranges."""
    width, paths = scalars.to_beam_width(beam_width), scalars.to_index("top_paths", top_paths)
    if not 1 <= paths <= width:
        raise ValueError(f"top_paths is {paths}, but must be from 1 to {width}, the beam_width.")
    return width, paths


def search_frames(frames: Frames, beam_width: int, top_paths: int) -> Decoded:
    """Decodes with a beam."""
    if not _SEARCH.has_kernel(frames.logits.dtype):
        return Decoded(*beam_portable.ctc_beam_search_decode(frames, beam_width, top_paths))
    results = interruptibly(
        lambda: _SEARCH(**frames._asdict(), beam_width=beam_width, top_paths=top_paths),
        lambda: 4 * frames.frame_count() * beam_width,
    )
    return Decoded(*results)
