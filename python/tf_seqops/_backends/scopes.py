"""Keras's stateless scopes, which hold the variables' values on JAX, and what layers add."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import keras


def current_scope() -> Any:
    """Returns it, or `None`."""
    with keras.StatelessScope(initialize_variables=False) as probe:
        return probe.original_scope


def current_values() -> dict[int, Any]:
    """Returns what the current scope holds in place of variables, by their ids."""
    return dict(getattr(current_scope(), "state_mapping", {}))


def isolated(values: Mapping[int, Any]) -> Any:
    """Returns a scope that starts from these values, and keeps new ones and losses to itself."""
    scope = keras.StatelessScope(collect_losses=True, initialize_variables=False)
    scope.state_mapping = dict(values)
    return scope


@contextlib.contextmanager
def added_losses() -> Iterator[list[Any]]:
    """Lists what layers give to `add_loss` where Keras drops it, as in JAX's `compute_loss`."""
    scope, added = current_scope(), list[Any]()
    if scope is None or scope.collect_losses:
        yield added
        return
    before, scope.collect_losses, scope.losses = scope.losses, True, added
    try:
        yield added
    finally:
        scope.collect_losses, scope.losses = False, before
