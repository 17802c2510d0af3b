"""Applies the argument `from_logits` to frames."""

from tf_seqops._arguments import probabilities
from tf_seqops._arguments.shapes import known_size
from tf_seqops._ctc.checks import check_frames
from tf_seqops._ctc.frames import Frames


def as_logits(frames: Frames, from_logits: bool | None) -> Frames:
    """Returns frames of logits. With `None`, whatever reads them will refuse probabilities."""
    if from_logits is None:
        probabilities.refuse_softmax_op(frames.logits)
        return frames._replace(refuse_probabilities=True)
    if from_logits:
        return frames
    frames.check_shapes()
    checked, _ = check_frames(frames)
    values = checked.logits
    if not known_size(frames.logits, 2):  # Frames with no classes were given one.
        values = values[:, :, : checked.classes]
    logits = probabilities.to_log_probs(values, checked.used)
    return frames._replace(logits=logits, logits_time_major=False)
