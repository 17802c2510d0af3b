"""Keras layers. All are batch-major, though `GatherTree` can also be time-major."""

# Keras 2 lacks some of the annotations' names.
from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

from seqops import Vocabulary
from tf_seqops._arguments.masks import mask_of
from tf_seqops._arguments.notes import agree_on_blank
from tf_seqops._arguments.shapes import Argument, lengths_argument
from tf_seqops._backends import backend, is_on_tensorflow
from tf_seqops._keras import keras2
from tf_seqops._keras.base import register, type_of
from tf_seqops._keras.blank_padding import pad_with_blanks
from tf_seqops._keras.layer import Layer, Shape, logits_shape_of
from tf_seqops._keras.rows import as_index, with_mask
from tf_seqops._keras.text_decode import TextDecode
from tf_seqops._keras.transducer_loss import TransducerLoss
from tf_seqops._pooling.masked_mean_portable import positive_axis

__all__ = [
    "BlankPadding",
    "CTCDecode",
    "CTCLoss",
    "GatherTree",
    "MaskFromLengths",
    "MaskedMeanPooling",
    "TextDecode",
    "TransducerLoss",
]


@register
class MaskedMeanPooling(Layer):
    """Averages the steps that the mask keeps. It replaces `GlobalAveragePooling1D`.

    A row with no steps gives 0, and a float mask holds weights: see `masked_mean`. Inputs of rank
    4 or more may have a mask of their own shape without the last axis. The result then has a mask
    too, which keeps each mean that had a step.

    >>> tokens = keras.Input([None], dtype="int32")
    >>> embedded = keras.layers.Embedding(100, 8, mask_zero=True)(tokens)
    >>> tf_seqops.layers.MaskedMeanPooling()(embedded).shape
    (None, 8)

    Args:
        axis: The axis of the steps. For channels first, use -1 and pass a `[B, T]` mask.
        keepdims: Whether `axis` stays, with size 1.
        require_mask: Whether dense inputs without a mask are an error.
    """

    _function = "tf_seqops.masked_mean"

    def __init__(
        self, axis: int = 1, keepdims: bool = False, *, require_mask: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(kwargs, axis=axis, keepdims=keepdims, require_mask=require_mask)

    def call(self, inputs: Any, mask: Any = None) -> tf.Tensor:
        """Returns the means.

        Args:
            inputs: Floats such as `[B, T, features]`, dense or ragged.
            mask: The steps in use, or their weights. Keras passes that of the inputs by itself.
        """
        if isinstance(inputs, tf.RaggedTensor):
            mask = None if isinstance(mask, tf.RaggedTensor) and mask is mask_of(inputs) else mask
        else:
            self._check_mask("inputs", mask)
            inputs = backend().to_floats("inputs", inputs)
        inputs = (tf.cast if is_on_tensorflow() else keras.ops.cast)(inputs, self.compute_dtype)
        return backend().masked_mean(inputs, mask, axis=self.axis, keepdims=self.keepdims)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> Any:
        rank = len(inputs.shape)
        if previous_mask is None or rank < 4 or len(previous_mask.shape) < 3:
            return None
        kept = keras.ops.cast(previous_mask, "bool")
        return keras.ops.any(kept, positive_axis(self.axis, rank), self.keepdims)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        axis = positive_axis(self.axis, len(input_shape))
        return (*input_shape[:axis], *[1] * bool(self.keepdims), *input_shape[axis + 1 :])


@register
class MaskFromLengths(Layer):
    """Returns `[B, T, ...]` inputs with a Keras mask that keeps the first `lengths` steps.

    Put it directly before whatever reads the mask, since many layers drop masks. Steps that the
    inputs' own mask drops stay dropped.

    >>> inputs, lengths = tf.constant([[[1.0], [3.0], [9.0]]]), tf.constant([2])
    >>> masked = tf_seqops.layers.MaskFromLengths()(inputs, lengths)
    >>> tf_seqops.layers.MaskedMeanPooling()(masked).numpy()
    array([[2.]], dtype=float32)

    Args:
        require_mask: Whether inputs without a mask of their own are an error.
    """

    _function = "the functions' argument for lengths"
    # Keras's own method also saves the arguments of a subclass.
    get_config = keras.layers.Layer.get_config

    def __init__(self, *, require_mask: bool = False, **kwargs: Any) -> None:
        super().__init__(kwargs, require_mask=require_mask)

    def call(self, inputs: Any, lengths: Any) -> tf.Tensor:
        """Returns the inputs with their mask.

        Args:
            inputs: `[B, T, ...]`.
            lengths: `[B]` numbers of steps in use.
        """
        own_mask = mask_of(inputs)
        self._check_mask("inputs", own_mask)
        if tf.executing_eagerly():
            self._refuse_remat("its mask would reach nothing outside of that")
        inputs = backend().to_tensor("inputs", inputs)
        rank = len(self.compute_output_shape(inputs.shape))
        axes = "batch", "time", *(f"other {i}" for i in range(2, rank))
        lengths = lengths_argument("lengths", backend().to_ints("lengths", lengths))
        _, lengths = backend().conform(Argument("inputs", inputs, axes), lengths)
        steps = _both(keras.ops.ones(keras.ops.shape(inputs)[:2], "bool"), own_mask)
        inputs, mask = backend().within_lengths(inputs, steps, lengths)
        return with_mask(inputs, mask, inputs)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        if len(inputs_shape) < 2:
            raise ValueError(f"inputs must have shape [batch, time, ...], but has {inputs_shape}.")
        return tuple(inputs_shape)

    def compute_output_spec(self, inputs: Any, lengths: Any) -> keras.KerasTensor:
        outputs = keras.KerasTensor(self.compute_output_shape(inputs.shape), inputs.dtype)
        outputs._keras_mask = _both(_symbolic_length_mask(inputs, lengths), mask_of(inputs))
        return outputs


def _symbolic_length_mask(inputs: Any, lengths: Any) -> Any:
    """Builds the mask from Keras's own ops, so that a model can use it as an argument or output."""
    steps = keras.ops.ones_like(inputs[(..., *[0] * (len(inputs.shape) - 2))], backend().index_type)
    ends = keras.ops.reshape(as_index(lengths), (-1, 1))
    return keras.ops.less_equal(keras.ops.cumsum(steps, 1), ends)


def _both(mask: Any, other: Any) -> Any:
    """Keeps the steps that both masks keep, if the other is a mask of steps."""
    has_steps = other is not None and len(other.shape) == 2
    return keras.ops.logical_and(mask, other) if has_steps else mask


@register
class BlankPadding(Layer):
    """Turns the padding at both ends of each row into frames that are certain to be blank.

    Such frames change no loss and no decoding. So the padding stays harmless where a Keras mask
    cannot follow: after `predict`, a `tf.function` or an export, and in other libraries. Put it
    last in the model. It also gives its result a mask of the frames in use.

    >>> logits = tf.one_hot([[1, 2, 2]], 3)
    >>> padded = tf_seqops.layers.BlankPadding()(logits, tf.constant([1]))
    >>> tf_seqops.layers.CTCDecode()(padded.numpy()).numpy()
    array([[ 1, -1, -1]], dtype=int32)

    Args:
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        require_mask: Whether logits with neither a mask nor lengths are an error.
        from_logits: With `None`, probabilities are an error. `False` pads them with probabilities,
            and `True` takes any values as logits.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    _function = "the functions' argument logit_length"

    def __init__(
        self,
        blank_index: int | None = None,
        *,
        require_mask: bool = False,
        from_logits: bool | None = None,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            blank_index=blank_index,
            require_mask=require_mask,
            from_logits=from_logits,
            vocabulary=vocabulary,
        )

    def call(self, logits: Any, lengths: Any = None, mask: Any = None) -> tf.Tensor:
        """Returns the logits, with blanks in place of their padding.

        Args:
            logits: `[B, T, C]`, where C counts the blank.
            lengths: `[B]` numbers of frames in use.
            mask: `[B, T]` frames in use. Keras passes that of the logits by itself.
        """
        logits = backend().to_floats("logits", logits)
        frames = self._to_frames(logits, None, type_of(logits), mask, lengths)
        if frames.frame_mask is None and lengths is None:
            return logits
        padded = with_mask(*pad_with_blanks(frames, self.from_logits), logits)
        agree_on_blank(padded, self.blank_index, self, "padding")
        return padded

    def compute_output_shape(self, logits_shape: Shape) -> Shape:
        return logits_shape_of(logits_shape)

    def compute_output_spec(
        self, logits: Any, lengths: Any = None, mask: Any = None
    ) -> keras.KerasTensor:
        outputs = keras.KerasTensor(self.compute_output_shape(logits.shape), logits.dtype)
        mask = mask_of(logits) if mask is None else mask
        if lengths is not None:
            mask = _both(_symbolic_length_mask(logits, lengths), mask)
        outputs._keras_mask = mask
        return outputs


@register
class GatherTree(Layer):
    """Follows each beam's parents back: see `gather_tree`.

    >>> step_ids = tf.constant([[[9, 1], [2, 3], [4, 5]]])
    >>> parent_ids = tf.constant([[[0, 0], [1, 1], [0, 1]]])
    >>> tf_seqops.layers.GatherTree(end_token=9)(step_ids, parent_ids)[0, :, 0].numpy()
    array([1, 2, 4], dtype=int32)

    Args:
        end_token: The token that ends a beam and pads it.
        time_major: Whether the arrays are `[T, B, W]` and not `[B, T, W]`.
    """

    _function = "tf_seqops.gather_tree"

    def __init__(self, end_token: int, time_major: bool = False, **kwargs: Any) -> None:
        super().__init__(kwargs, end_token=end_token, time_major=time_major)

    def call(self, step_ids: Any, parent_ids: Any, max_sequence_lengths: Any = None) -> tf.Tensor:
        """Returns each beam's tokens, in the shape of `step_ids`.

        Args:
            step_ids: `[B, T, W]` integers: the token in each slot at each step.
            parent_ids: `[B, T, W]`: for each slot, which slot of the step before it continues.
            max_sequence_lengths: `[B]` numbers of steps, or `None` for T.
        """
        return backend().trace_beams(
            step_ids, parent_ids, max_sequence_lengths, self.end_token, bool(self.time_major)
        )

    def compute_output_shape(self, step_ids_shape: Shape) -> Shape:
        return tuple(step_ids_shape)

    def compute_output_spec(
        self, step_ids: Any, parent_ids: Any, max_sequence_lengths: Any = None
    ) -> keras.KerasTensor:
        narrow = step_ids.dtype in ("int8", "int16", "int32", "uint8", "uint16")
        return keras.KerasTensor(step_ids.shape, "int32" if narrow else "int64")


@register
class CTCLoss(Layer):
    """Adds the batch's mean CTC loss to the model's losses, and returns the logits.

    It is for a model that takes its labels as an input. A metric still needs them as `y`.

    >>> layer = tf_seqops.layers.CTCLoss()
    >>> logits = layer(tf.constant([[1]]), tf.zeros([1, 2, 3]))
    >>> print(f"{layer.losses[0]:.4f}")
    1.0986

    Args:
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        padding_value: Marks padding in dense labels, as negative entries and blanks do.
        zero_infinity: Whether a label with no alignment has a loss of 0 and not `+inf`.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
        require_mask: Whether logits with neither a mask nor `logit_length` are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    _function = "tf_seqops.ctc_loss"

    def __init__(
        self,
        blank_index: int | None = None,
        padding_value: int | None = None,
        zero_infinity: bool = False,
        *,
        from_logits: bool | None = None,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            blank_index=blank_index,
            padding_value=padding_value,
            zero_infinity=zero_infinity,
            from_logits=from_logits,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )

    def call(
        self,
        labels: Any,
        logits: Any,
        label_length: Any = None,
        logit_length: Any = None,
        sample_weight: Any = None,
    ) -> tf.Tensor:
        """Adds the loss, and returns the logits.

        Args:
            labels: Dense `[B, L]`, ragged or sparse.
            logits: `[B, T, C]`, where C counts the blank.
            label_length: `[B]` numbers of tokens. With `None`, the padding shows them.
            logit_length: `[B]` numbers of frames in use, or `None` for all that the mask keeps.
            sample_weight: `[B]` weights, from an input of the model: that of `fit` reaches no
                layer. A weight of 0 drops a row, whatever its loss.
        """
        keras2.refuse_as_caller(self, self._function)
        self._refuse_remat("its loss would have no gradient")
        frames = self._to_frames(logits, "loss", self.compute_dtype, lengths=logit_length)
        self.add_loss(
            self._mean_loss(self._ctc_losses(frames, labels, label_length), sample_weight)
        )
        return logits

    def compute_output_shape(self, labels_shape: Shape, logits_shape: Shape) -> Shape:
        return tuple(logits_shape)

    def compute_output_spec(
        self, labels: Any, logits: Any, *_: Any, **__: Any
    ) -> keras.KerasTensor:
        outputs = keras.KerasTensor(logits.shape, logits.dtype)
        outputs._keras_mask = mask_of(logits)
        return outputs


@register
class CTCDecode(Layer):
    """Decodes the unmasked frames of `[B, T, C]` logits into `[B, T]` tokens, padded with -1.

    >>> tf_seqops.layers.CTCDecode()(tf.one_hot([[1, 1, 0, 1]], 3)).numpy()
    array([[ 1,  1, -1, -1]], dtype=int32)

    Args:
        blank_index: The blank's class if not 0 or the vocabulary's. A negative one counts back.
        beam_width: 1 for greedy decoding, or else the width of a `ctc_beam_search_decode`.
        from_logits: `None` refuses probabilities, `False` reads them, and `True` does not look.
        require_mask: Whether logits without a mask are an error.
        vocabulary: A `Vocabulary`, which gives the blank and is stored with the class.
    """

    _function = "tf_seqops.ctc_greedy_decode"

    def __init__(
        self,
        blank_index: int | None = None,
        beam_width: int = 1,
        *,
        from_logits: bool | None = None,
        require_mask: bool = False,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            blank_index=blank_index,
            beam_width=beam_width,
            from_logits=from_logits,
            require_mask=require_mask,
            vocabulary=vocabulary,
        )
        # When a GPU is visible, Keras compiles with XLA by default, which would replace the CPU's
        # kernel with slower stock ops.
        if self.beam_width > 1 and is_on_tensorflow() and tf.config.get_visible_devices("GPU"):
            self.supports_jit = False

    def call(self, logits: Any, mask: Any = None) -> tf.Tensor:
        """Returns the int32 tokens.

        Args:
            logits: `[B, T, C]`, where C counts the blank.
            mask: `[B, T]` frames in use. Keras passes that of the logits by itself.
        """
        frames = self._to_frames(logits, "reader", self.compute_dtype, mask)
        if self.beam_width == 1:  # A frame's best class is the same before and after a softmax.
            return backend().decode_frames(frames).tokens
        frames = backend().as_logits(frames, self.from_logits)
        return backend().search_frames(frames, self.beam_width, 1).tokens[:, 0]

    def compute_output_shape(self, logits_shape: Shape) -> Shape:
        return logits_shape_of(logits_shape)[:2]

    def compute_output_spec(self, logits: Any, mask: Any = None) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(logits.shape), "int32")
