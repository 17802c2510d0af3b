"""Fills the table from `seqops`, for JAX or PyTorch. It runs no op of TensorFlow."""

from typing import Any

import keras

from seqops._ops import beams, convert, ctc, joint, pooling, search, transducer
from seqops._ops.framework import Framework
from seqops._ops.options import to_options
from tf_seqops._arguments.shapes import Argument
from tf_seqops._backends import refuse_ragged
from tf_seqops._backends.joiner import repeatable
from tf_seqops._backends.table import Backend, Function
from tf_seqops._ctc.used_frames import UsedFrames
from tf_seqops._vocabulary.texts import plain_spelling_of


def table_of(framework: Framework, copy: Function) -> Backend:
    bind, call = framework.bind, framework.call

    def to_tensor(name: str, value: Any, like: Any = None) -> Any:
        refuse_ragged(name, value)
        if not keras.ops.is_tensor(value):  # Keras puts it on its own device.
            value = keras.ops.convert_to_tensor(framework.to_array(name, value))
        return framework.to_array(name, value, like)

    def to_floats(name: str, value: Any) -> Any:
        tensor = to_tensor(name, value)
        is_wide = keras.backend.standardize_dtype(tensor.dtype) == "float64"
        return tensor if is_wide else convert.to_floats(framework, name, tensor)

    def to_frames(logits: Any, *others: Any) -> ctc.Frames:
        frames = ctc.to_frames(framework, logits, *others)
        return frames._replace(logits=logits, logits_time_major=False)  # The classes count on this.

    def to_dense_labels(labels: Any, lengths: Any, padding_value: Any, logits: Any) -> Any:
        labels = to_tensor("labels", labels, logits)
        return convert.to_labels(framework, labels, lengths, padding_value, labels)

    def find_used_frames(frames: ctc.Frames) -> UsedFrames:
        return UsedFrames(*call("CtcUsedFrames", **frames._asdict()))

    def find_bad_labels(frames: ctc.Frames, labels: Any) -> Any:
        """With no frames, the loss only checks."""
        no_frames = frames._replace(logits=frames.logits[:, :0], logit_length=None, frame_mask=None)
        return keras.ops.isnan(ctc.loss_of_frames(framework, no_frames, labels, True))

    def search_frames(frames: ctc.Frames, beam_width: int, top_paths: int) -> Any:
        sizes = {"beam_width": beam_width, "top_paths": top_paths}
        return call("CtcBeamSearchDecode", **frames._asdict(), **sizes)

    def units_of(separator: int, spelling: Any, like: Any) -> dict[str, Any]:
        if spelling is None:
            return {"separator": separator}
        tables = (framework.to_array("vocabulary", x, like) for x in spelling[:2])
        return {"separator": separator, **type(spelling)(*tables, spelling[2])._asdict()}

    def count_errors(
        frames: ctc.Frames, labels: Any, padding: Any, separator: int = -1, spelling: Any = None
    ) -> Any:
        dense = to_dense_labels(labels, None, padding, frames.logits)
        units = units_of(separator, spelling, frames.logits)
        return call("CtcErrors", **frames._asdict(), **dense._asdict(), **units)

    def count_token_errors(tokens: Any, labels: Any, blank: int, padding: Any, *units: Any) -> Any:
        values, _, padding_value = to_dense_labels(labels, None, padding, tokens)
        references = framework.xp.where((values == blank) | (values == padding_value), -1, values)
        sides = {
            "hypotheses": convert.to_ints(framework, "y_pred", tokens),
            "references": references,
        }
        return call("EditDistance", **sides, **units_of(units[0], units[1], tokens))

    def within_lengths(inputs: Any, mask: Any, lengths: Any) -> Any:
        return inputs, call("LengthMask", mask=mask, lengths=lengths)

    def joint_loss(layer: Any, labels: Any, encoded: Any, predicted: Any, *others: Any) -> Any:
        arguments = to_tensor("labels", labels), encoded, predicted, repeatable(layer, others[0])
        return joint.masked_joint_loss(framework, *arguments, *others[1:])

    def greedy_tokens(*arguments: Any, max_tokens_per_frame: int, **options: Any) -> Any:
        arguments = *arguments, to_options(**options), max_tokens_per_frame
        return search.greedy_tokens(framework, *arguments)

    return Backend(
        index_type="int32",
        to_tensor=to_tensor,
        to_floats=to_floats,
        to_ints=lambda name, value: convert.to_ints(framework, name, to_tensor(name, value)),
        to_frames=to_frames,
        to_dense_labels=to_dense_labels,
        conform=_conform,
        copy=copy,
        take=framework.take,
        as_logits=bind(ctc.as_logits),
        find_used_frames=find_used_frames,
        loss_of_frames=bind(ctc.loss_of_frames),
        find_bad_labels=find_bad_labels,
        decode_frames=bind(ctc.decode_frames),
        search_frames=search_frames,
        count_errors=count_errors,
        count_token_errors=count_token_errors,
        spelling_of=plain_spelling_of,
        within_lengths=within_lengths,
        masked_mean=bind(pooling.masked_mean),
        trace_beams=bind(beams.trace_beams),
        joint_loss=joint_loss,
        simple_loss=bind(transducer.transducer_simple_loss),
        greedy_tokens=greedy_tokens,
    )


def _conform(*arguments: Argument) -> list[Any]:
    """Does `shapes.conform`. All sizes are known."""
    sizes: dict[str, tuple[str, Any]] = {}
    tensors = []
    for name, tensor, axes, may_be_column in arguments:
        shape = tuple(tensor.shape)  # type: ignore[union-attr]
        is_column = may_be_column and shape[len(axes) :] == (1,)
        if len(shape) != len(axes) + is_column:
            raise ValueError(f"{name} must have shape [{', '.join(axes)}], but has {shape}.")
        for axis, size in zip(axes, shape, strict=False):
            other, wanted = sizes.setdefault(axis, (name, size))
            if size != wanted:
                raise ValueError(
                    f"{name} and {other} differ in their {axis} axis: {size} and {wanted}."
                )
        tensors.append(tensor[..., 0] if is_column else tensor)  # type: ignore[index]
    return tensors
