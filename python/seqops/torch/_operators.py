"""Registers the kernels as operators of PyTorch, with their gradients.

Each has two overloads. The default one has a registered gradient, which compilers need. An eager
call wraps the "bare" one in an `autograd.Function` instead, which takes half as long.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from seqops._ops.autograd import backward_of
from seqops._ops.framework import Framework
from seqops._ops.gradients import GRADIENTS
from seqops.torch._kernels import Kernel

_LIBRARY = torch.library.Library("seqops", "DEF")


class Operator:
    """An op that PyTorch can trace. The framework is that of its gradient's rules."""

    def __init__(self, name: str, framework: Framework) -> None:
        self.kernel, self._framework = Kernel(name), framework
        schema, self._gradient = self.kernel.schema, GRADIENTS.get(name)
        self._defaults = dict.fromkeys(schema.inputs) | schema.defaults
        self._inputs = tuple(schema.inputs)
        self._results, self._saves = schema.results, "save_for_gradient" in schema.defaults
        rules = self._gradient.rules if self._gradient else ()
        self.differentiable = tuple(name for rule in rules for name in rule.inputs)
        # The output that has a gradient comes first, as `opcheck` needs.
        self._turn = self._gradient.output if self._gradient else 0
        self._outputs = _turned(schema.results._fields, self._turn)

        short_name = "_".join(re.findall("[A-Z][a-z]*", name)).lower()
        inputs = [f"Tensor{'?' * (x in schema.optional)} {x}" for x in schema.inputs]
        plain = [f"{type(x).__name__} {name}" for name, x in schema.defaults.items()]
        # With defaults, a stored program still loads after an op has gained attributes.
        named = [f"{x}={value}" for x, value in zip(plain, schema.defaults.values(), strict=True)]
        overloads = {short_name: ["*", *named] * bool(named), f"{short_name}.bare": plain}
        for overload, attributes in overloads.items():
            signature = f"{overload}({', '.join(inputs + attributes)}) -> Tensor[]"
            _LIBRARY.define(signature, tags=[torch.Tag.pt2_compliant_tag])
            is_direct = attributes is plain and not self._turn
            run = self.kernel.run if is_direct else self._adapted(self.kernel.run)
            _LIBRARY.impl(overload, run, "CompositeExplicitAutograd")
            torch.library.register_fake(f"seqops::{overload}", self._adapted(self.kernel.outline))
        _LIBRARY.impl(f"{short_name}.bare", torch.library.fallthrough_kernel, "Autograd")
        registered = getattr(torch.ops.seqops, short_name)
        self.default, self.bare = registered.default, registered.bare

        def set_up(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
            self.save(
                ctx, [*inputs, *(schema.defaults | (keyword_only_inputs or {})).values()], output
            )

        backward = functools.partial(self.pull_back, names=self._inputs)
        torch.library.register_autograd(self.default, backward, setup_context=set_up)

    def __call__(self, arguments: dict[str, Any]) -> Any:
        given, is_recorded = {**self._defaults, **arguments}, False
        sources = [given[name] for name in self.differentiable]
        if torch.is_grad_enabled():
            for source in sources:
                is_recorded |= source is not None and source.requires_grad
        if is_recorded and self._saves:
            given["save_for_gradient"] = True
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            settings = {name: x for name, x in given.items() if name not in self._inputs}
            outputs = self.default(*[given[name] for name in self._inputs], **settings)
        else:
            refuse_tangents(sources)
            values = tuple(given.values())
            outputs = _Recorded.apply(self, values, *sources) if is_recorded else self.bare(*values)
        if len(outputs) == 1:
            return outputs[0]
        return self._results(*(_turned(outputs, -self._turn) if self._turn else outputs))

    def save(self, ctx: Any, inputs: Sequence[Any], output: Sequence[torch.Tensor]) -> None:
        """Keeps what the gradient needs. `inputs` has the attributes too."""
        ctx.mark_non_differentiable(*output[self._gradient is not None :])
        if self._gradient is None:
            return
        named = dict(zip(self._defaults, inputs, strict=True))
        wanted = [x for x in self.differentiable if getattr(named[x], "requires_grad", False)]
        if self._saves and not named["save_for_gradient"]:  # It was traced without a gradient.
            output = self.bare(*(named | {"save_for_gradient": True}).values())
        named.update(zip(self._outputs, output, strict=True))
        backward = backward_of(self.kernel.name, tuple(wanted))
        ctx.saved = backward, backward.outlines(named), inputs[len(self._inputs) :]
        ctx.save_for_backward(*[named[name] for name in backward.keeps])
        ctx.set_materialize_grads(False)

    def pull_back(self, ctx: Any, grads: Sequence[Any], names: Sequence[str]) -> tuple[Any, ...]:
        """Returns the gradients of these arguments."""
        found = {}
        if self._gradient is not None and grads[0] is not None:
            backward, outlines, settings = ctx.saved
            names_saved = *backward.keeps, *self.kernel.schema.defaults
            saved = dict(zip(names_saved, (*ctx.saved_tensors, *settings), strict=True), **outlines)
            found = backward(self._framework, saved, grads[0])
        return tuple([found.get(name) for name in names])

    def _adapted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Has it take attributes by keyword too, and give its outputs in our order."""

        def run(*arguments: Any, **settings: Any) -> Sequence[torch.Tensor]:
            if len(arguments) < len(self._defaults):
                arguments = *arguments, *(self.kernel.schema.defaults | settings).values()
            return _turned(function(*arguments), self._turn)

        return run


def refuse_tangents(values: Iterable[Any]) -> None:
    """In forward mode, PyTorch would take a kernel's results for constants."""
    for value in values:
        if isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None:
            raise NotImplementedError("The ops of seqops have no forward-mode derivative.")


def _turned(values: Sequence[Any], count: int) -> Sequence[Any]:
    """Moves the first few to the end."""
    return [*values[count:], *values[:count]] if count else values


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Operator, arguments: Sequence[Any], *_: Any) -> Any:
        ctx.operator, outputs = operator, tuple(operator.bare(*arguments))
        operator.save(ctx, arguments, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, None, *ctx.operator.pull_back(ctx, grads, ctx.operator.differentiable)
