"""From a transducer to its tokens."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments import scalars
from tf_seqops._runtime import public
from tf_seqops._transducer import decode_portable, search
from tf_seqops._transducer.model import Model
from tf_seqops._transducer.options import to_options

# Each round compares every two hypotheses of a row.
_WIDEST_BEAM = 1024


class Emitted(NamedTuple):
    """What a transducer's search found."""

    tokens: tf.Tensor
    """`[B, N]` int32, padded with -1."""
    lengths: tf.Tensor
    """`[B]` numbers of tokens."""
    frames: tf.Tensor
    """`[B, N]`: the frame of each token, counted from the first call. Padded with -1."""
    scores: tf.Tensor
    """`[B]` log-probabilities since the first call: of the greedy path, or of the beam's paths."""
    carry: dict[str, tf.Tensor]
    """What the next call needs to go on from here. Each tensor has the batch as its first axis."""


@public
def transducer_decode(
    encoded: Any,
    encoded_length: Any,
    predict_fn: Callable[[tf.Tensor, Any], tuple[Any, Any]],
    join_fn: Callable[[tf.Tensor, tf.Tensor], Any],
    initial_state: Any,
    *,
    blank_index: int = 0,
    beam_width: int = 1,
    durations: Sequence[int] | None = None,
    topology: str = "regular",
    max_tokens_per_frame: int = 10,
    carry: dict[str, Any] | None = None,
    from_logits: bool | None = None,
    blank_penalty: float = 0.0,
) -> Emitted:
    """Searches a transducer for each row's likeliest tokens.

    This model emits what a frame shows, unless that is the token that it has just emitted:

    >>> def predict(tokens, state):
    ...     return -9 * tf.one_hot(tokens - 1, 2) @ [[0.0, 1, 0], [0, 0, 1]], state
    >>> encoded = 5 * tf.one_hot([[1, 0, 2, 2]], 3) + [1, 0, 0]
    >>> found = tf_seqops.transducer_decode(encoded, [4], predict, tf.add, ())
    >>> found.tokens.numpy(), found.frames.numpy()
    (array([[1, 2]], dtype=int32), array([[0, 2]], dtype=int32))

    Args:
        encoded: `[B, T, E]`, the encoder's frames.
        encoded_length: `[B]` numbers of frames in use, or `None` for all.
        predict_fn: Takes `[N]` tokens and their state, and returns `[N, P]` and the next state. The
            first token is the blank. N is any number of hypotheses, of any rows.
        join_fn: Takes `[N, E]` and `[N, P]`, and returns `[N, C]` logits.
        initial_state: The predictor's first state: a nest of `[B, ...]` tensors.
        blank_index: The blank's class. A negative one counts from the last of the C classes.
        beam_width: 1 is greedy. A wider beam adds up the paths that spell the same tokens.
        durations: For a token-and-duration transducer, as for `transducer_loss`.
        topology: "regular", or "modified", where a token also takes a frame.
        max_tokens_per_frame: After so many tokens in one frame, a row takes the blank.
        carry: That of the result for the frames before these. Greedy search then returns only the
            new tokens. A beam returns all since the first call, because it may have revised them.
        from_logits: With `None`, probabilities from `join_fn` are an error. `False` reads them, and
            `True` takes any values as logits.
        blank_penalty: Is taken from the blank's logit, before the softmax. It helps a model that
            leaves words out. It is from 0 to 100.

    Returns:
        `Emitted`. NaN in a row's logits gives it a score of NaN, and -1 throughout.
    """
    options = to_options(
        blank_index=blank_index, durations=durations, topology=topology, from_logits=from_logits
    )
    width = to_width(beam_width)
    model = Model(
        encoded,
        encoded_length,
        predict_fn,
        join_fn,
        initial_state,
        options,
        max_tokens_per_frame,
        blank_penalty,
    )
    if not search.has_kernels(model):
        return Emitted(*decode_portable.transducer_decode(model, width, carry))
    found, carry = search.search(model, width, carry)
    return Emitted(found.tokens, found.lengths, found.frames, found.best_scores, carry)


def to_width(beam_width: Any) -> int:
    width = scalars.to_index("beam_width", beam_width)
    if not 1 <= width <= _WIDEST_BEAM:
        raise ValueError(f"beam_width is {width}, but must be from 1 to {_WIDEST_BEAM}.")
    return width
