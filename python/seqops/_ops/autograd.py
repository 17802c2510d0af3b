"""Applies an op's rules, for a framework that asks what to save and later for the gradients."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from seqops._native import Spec
from seqops._ops.framework import Array, Framework
from seqops._ops.gradients import Rule


def rules_for(rules: Sequence[Rule], wanted: Container[str]) -> list[Rule]:
    """Returns those that give the gradient of a wanted input."""
    return [rule for rule in rules if any(name in wanted for name in rule.inputs)]


def to_save(
    rules: Sequence[Rule], arrays: Mapping[str, Array]
) -> tuple[dict[str, Array], dict[str, Spec]]:
    """Picks from an op's inputs and outputs: those to keep, and the outlines of some others."""
    kept = {name: arrays.get(name) for rule in rules for name in rule.keeps}
    others = [name for rule in rules for name in rule.inputs if name not in kept]
    return kept, {name: Spec(arrays[name].dtype, arrays[name].shape) for name in others}


def pull_back(
    framework: Framework, rules: Sequence[Rule], saved: Mapping[str, Any], grad: Array
) -> dict[str, Array]:
    """Returns the gradients of the rules' inputs, by name."""
    grads: dict[str, Array] = {}
    for rule in rules:
        grads.update(zip(rule.inputs, rule.apply(framework, saved, grad), strict=True))
    return grads
