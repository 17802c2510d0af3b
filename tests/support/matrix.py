"""Decides when each costly case runs. Stock ops take seconds to trace and compile."""

import collections

import pytest

_SETTINGS = "run", "mode", "jit", "policy"
_CHEAP = "eager", False, "float32"


def mark_further_cases(items):
    """Applies `exhaustive_for(name=[values], ...)`, to the cases that have one of each list."""
    for item in items:
        for marker in list(item.iter_markers("exhaustive_for")):
            if all(item.callspec.params[name] in values for name, values in marker.kwargs.items()):
                item.add_marker(pytest.mark.slow)
                item.add_marker(pytest.mark.exhaustive)


def mark_costly_cases(items):
    """Leaves to `make test` the kernels, and the portable path where it is eager and float32.

    A test's other portable cases are slow. If it has enough inputs, they share out its modes and
    policies, so that each input and each mode runs. The other pairs of the two are exhaustive.
    `whole_matrix` keeps all cases of a test quick, and each op has such a test.
    """
    costly = collections.defaultdict(list)
    for item in items:
        params = getattr(getattr(item, "callspec", None), "params", {})
        setting = tuple(params[name] for name in _SETTINGS if name in params)
        is_costly = params.get("path") == "portable" and any(x not in _CHEAP for x in setting)
        if is_costly and not item.get_closest_marker("whole_matrix"):
            item.add_marker(pytest.mark.slow)
            others = repr({name: x for name, x in params.items() if name not in _SETTINGS})
            costly[item.nodeid.partition("[")[0]].append((item, setting, others))
    for cases in costly.values():
        settings, inputs = (list(dict.fromkeys(case[i] for case in cases)) for i in (1, 2))
        for item, setting, others in cases if len(inputs) >= len(settings) else ():
            if inputs.index(others) % len(settings) != settings.index(setting):
                item.add_marker(pytest.mark.exhaustive)
