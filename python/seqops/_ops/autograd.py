"""Applies an op's rules, for a framework that asks what to save and later for the gradients."""

import functools
from collections.abc import Mapping
from typing import Any

from seqops._native import Spec
from seqops._ops.framework import Array, Framework
from seqops._ops.gradients import GRADIENTS


class Backward:
    """The way back through an op, to those of its inputs that are wanted."""

    def __init__(self, op: str, wanted: tuple[str, ...]) -> None:
        self._rules = [x for x in GRADIENTS[op].rules if not set(x.inputs).isdisjoint(wanted)]
        self.keeps = tuple({name: None for rule in self._rules for name in rule.keeps})
        """The inputs and outputs to save."""
        self._outlined = [x for rule in self._rules for x in rule.inputs if x not in self.keeps]

    def outlines(self, inputs: Mapping[str, Array]) -> dict[str, Spec]:
        """Returns what it needs of the inputs that get a gradient and are not saved."""
        return {name: Spec(inputs[name].dtype, inputs[name].shape) for name in self._outlined}

    def __call__(self, framework: Framework, saved: Mapping[str, Any], grad: Array) -> Any:
        """Returns the gradients by name. `saved` also has the outlines and the op's attributes."""
        grads: dict[str, Array] = {}
        for rule in self._rules:
            grads.update(zip(rule.inputs, rule.apply(framework, saved, grad), strict=True))
        return grads


backward_of = functools.cache(Backward)
