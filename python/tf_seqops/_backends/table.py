"""What a back end gives the Keras classes. They do all else in `keras.ops`."""

from collections.abc import Callable
from typing import Any, NamedTuple

Function = Callable[..., Any]


class Backend(NamedTuple):
    """on_tensorflow.py names the function that shows the arguments of each entry."""

    index_type: str
    """The type of positions. TensorFlow keeps int32 on the host, and the others narrow int64."""

    to_tensor: Function
    to_floats: Function
    to_ints: Function
    to_frames: Function
    to_dense_labels: Function
    conform: Function
    copy: Function
    """Returns the same values as another object, which has no Keras mask."""
    take: Function

    as_logits: Function
    find_used_frames: Function
    loss_of_frames: Function
    find_bad_labels: Function
    decode_frames: Function
    search_frames: Function
    count_errors: Function
    count_token_errors: Function
    spelling_of: Function
    within_lengths: Function
    masked_mean: Function
    trace_beams: Function

    joint_loss: Function
    simple_loss: Function
    greedy_tokens: Function
