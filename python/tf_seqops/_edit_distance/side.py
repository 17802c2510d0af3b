"""One of the two arguments of the edit distance."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_seqops._arguments.shapes import Argument, lengths_argument


class Side(NamedTuple):
    """The hypotheses or the references, as dense or ragged rows."""

    name: str
    singular: str
    tokens: tf.Tensor
    """[B, width], or the values of ragged rows."""
    length: tf.Tensor | None
    limits: tf.Tensor | None
    """[B]: where each ragged row ends."""

    def arguments(self) -> list[Argument]:
        """Describes the tokens, and then the lengths or limits."""
        if self.limits is None:
            return [
                Argument(self.name, self.tokens, ("batch", self.singular)),
                lengths_argument(f"{self.singular}_length", self.length),
            ]
        return [
            Argument(f"{self.name}.values", self.tokens, (self.singular,)),
            Argument(self.name, self.limits),
        ]

    def op_arguments(self) -> dict[str, Any]:
        sizes = {f"{self.singular}_length": self.length, f"{self.singular}_limits": self.limits}
        return {self.name: self.tokens, **sizes}
