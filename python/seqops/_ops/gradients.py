"""How a gradient goes back through each op. Every framework wires its own autograd from this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from seqops._ops.framework import Array, Caller, Framework

Saved = Mapping[str, Any]
"""An op's attributes, and the inputs and outputs that a rule keeps, by name. An input that gets a
gradient and is not kept still has its `dtype` and `shape`."""

NO_SECOND_DERIVATIVE = "The losses have no second derivative."
_LEAST_NORMAL_FLOAT16 = 2.0**-14


class Rule(NamedTuple):
    """`apply` takes the gradient of the op's output, and returns those of these `inputs`."""

    inputs: tuple[str, ...]
    keeps: tuple[str, ...]
    apply: Callable[[Any, Saved, Array], Sequence[Array]]


class Gradient(NamedTuple):
    output: int
    """The one output that has a gradient. If the op has `save_for_gradient`, that must be set."""
    rules: tuple[Rule, ...]


def _pick(saved: Saved, names: Sequence[str]) -> dict[str, Any]:
    return {name: saved[name] for name in names}


def _by_kernel(op: str, keeps: tuple[str, ...], attribute: str) -> Rule:
    """Returns the rule of a loss whose gradient is one op."""

    def apply(caller: Caller, saved: Saved, grad: Array) -> list[Array]:
        arguments = _pick(saved, (*keeps, attribute))
        return [caller.call(op, grad_loss=grad, already_checked=True, **arguments)]

    return Rule(("logits",), keeps, apply)


def _refuse(*_: Any) -> list[Array]:
    raise NotImplementedError(NO_SECOND_DERIVATIVE)


def _of_best_path(framework: Framework, saved: Saved, grad: Array) -> list[Array]:
    """In each frame, the best class less the softmax. It is seldom needed, so it has no kernel."""
    xp, time_major = framework.xp, saved["logits_time_major"]
    frames = _pick(saved, ("logits", "logit_length", "frame_mask", "logits_time_major"))
    used = framework.call("CtcUsedFrames", **frames).used & xp.isfinite(saved["log_probs"])[:, None]
    logits = xp.swapaxes(saved["logits"], 0, 1) if time_major else saved["logits"]
    logits = xp.where(used[..., None], framework.cast(logits, xp.float32), 0)
    is_best = framework.arange(logits.shape[2], logits) == xp.argmax(logits, 2)[..., None]
    odds = xp.where(is_best, 0, xp.exp(logits - xp.amax(logits, 2)[..., None]))
    rest = odds.sum(2)[..., None]
    factors = xp.where(used, grad[:, None], 0)[..., None] / (1 + rest)
    gradient = framework.cast(xp.where(is_best, rest, -odds) * factors, saved["logits"].dtype)
    return [xp.swapaxes(gradient, 0, 1) if time_major else gradient]


def _of_logarithm(framework: Framework, saved: Saved, grad: Array) -> list[Array]:
    xp, dtype = framework.xp, saved["probabilities"].dtype
    values = framework.cast(saved["probabilities"], xp.float32)
    counts = saved["used"][..., None] & (values != 0) & (grad != 0)
    if dtype == xp.float16:  # It cannot hold the inverse of a subnormal number.
        values = xp.clip(values, _LEAST_NORMAL_FLOAT16, None)
    return [framework.cast(xp.where(counts, grad, 0) / xp.where(counts, values, 1), dtype)]


def _of_steps(framework: Framework, saved: Saved, grad: Array) -> list[Array]:
    mask, shape = saved["mask"], saved["inputs"].shape
    if mask is None:
        mask = framework.full((shape[0], shape[saved["axis"]]), True, framework.xp.bool, grad)
    if saved["lengths"] is not None:
        mask = framework.call("LengthMask", mask=mask, lengths=saved["lengths"])
    settings = _pick(saved, ("axis", "keepdims"))
    return [framework.call("MaskedMeanGrad", grad_mean=grad, mask=mask, **settings)]


def _of_mean(framework: Framework, saved: Saved, grad: Array) -> list[Array]:
    """Both ops are linear and each is the other's transpose, so each gives the other's gradient."""
    return [framework.call("MaskedMean", inputs=grad, **_pick(saved, ("mask", "axis", "keepdims")))]


def _of_weights(framework: Framework, saved: Saved, steps: Array, grad_mean: Array) -> list[Array]:
    """A weight pulls the mean towards its step. Only learned weights need this."""
    xp, mask, axis = framework.xp, saved["mask"], saved["axis"] % steps.ndim
    steps = framework.cast(steps, xp.float32)
    mean = framework.call("MaskedMean", inputs=steps, mask=mask, axis=axis, keepdims=True)
    weighed = range(steps.ndim - 1) if mask.ndim > 2 and steps.ndim > 3 else (0, axis)
    weights = mask.reshape([size if i in weighed else 1 for i, size in enumerate(steps.shape)])
    weights = weights if mask.dtype == xp.float64 else framework.cast(weights, xp.float32)
    pulls = xp.where(weights > 0, steps, mean) - mean
    pulls = pulls * framework.cast(grad_mean, xp.float32).reshape(mean.shape)
    if others := tuple(i for i in range(steps.ndim) if i not in weighed):
        pulls = pulls.sum(axis=others, keepdims=True)
    total = weights.sum(axis=axis, keepdims=True)
    gradient = xp.where(weights > 0, pulls, 0) / xp.where(total > 0, total, 1)
    return [framework.cast(gradient.reshape(mask.shape), mask.dtype)]


def _of_lattice(framework: Framework, saved: Saved, grad: Array) -> list[Array]:
    """It is 0 wherever either factor is, even if the other is not finite."""
    xp = framework.xp
    occupancy = framework.cast(saved["occupancy"], xp.float64)
    factor = -framework.cast(grad, xp.float64)[:, None, None, None]
    return [xp.where((occupancy == 0) | (factor == 0), 0, occupancy * factor)]


_SIDES = "encoder_logits", "predictor_logits"
_OF_SUMS = (
    *_SIDES, "predictor_normalizers", "targets", "logit_length", "label_length",
    "encoder_exps", "predictor_exps", "inverse_sums",
)  # fmt: skip


def _of_sums(caller: Caller, saved: Saved, grad: Array) -> list[Array]:
    """It goes straight to the logits, and so covers the product and the exponentials too."""
    weights = (grad[..., 0] + grad[..., 1]) * saved["inverse_sums"]
    grads = caller.call(
        "TransducerSimpleGrad",
        grad_scores=grad,
        encoder_products=caller.product(weights, saved["predictor_exps"]),
        predictor_products=caller.product(weights, saved["encoder_exps"], (True, False)),
        **_pick(saved, (*_OF_SUMS, "blank_index", "predictor_scale")),
    )
    return [caller.cast(x, saved["encoder_logits"].dtype) for x in grads]


def _gradient(*rules: Rule, output: int = 0) -> Gradient:
    return Gradient(output, rules)


_FRAMES = "logits", "logit_length", "frame_mask"
GRADIENTS = {
    "CtcLoss": _gradient(
        _by_kernel(
            "CtcLossGrad", ("logits", "normalizers", "classes", "occupancy"), "logits_time_major"
        )
    ),
    "CtcLossGrad": _gradient(Rule(("logits", "grad_loss"), (), _refuse)),
    "CtcGreedyDecode": _gradient(
        Rule(("logits",), (*_FRAMES, "log_probs"), _of_best_path), output=2
    ),
    "LogProbabilities": _gradient(
        Rule(("probabilities",), ("probabilities", "used"), _of_logarithm)
    ),
    "MaskedMean": _gradient(
        Rule(("inputs",), ("mask", "lengths"), _of_steps),
        Rule(("mask",), ("mask", "inputs"), lambda f, x, g: _of_weights(f, x, x["inputs"], g)),
    ),
    "MaskedMeanGrad": _gradient(
        Rule(("grad_mean",), ("mask",), _of_mean),
        Rule(
            ("mask",), ("mask", "grad_mean"), lambda f, x, g: _of_weights(f, x, g, x["grad_mean"])
        ),
    ),
    "TransducerLoss": _gradient(
        _by_kernel("TransducerLossGrad", ("logits", "occupancy", "targets"), "blank_index")
    ),
    "TransducerLossGrad": _gradient(Rule(("logits", "grad_loss"), (), _refuse)),
    "TransducerLattice": _gradient(Rule(("scores",), ("occupancy",), _of_lattice)),
    "TransducerSimpleScores": _gradient(Rule(_SIDES, _OF_SUMS, _of_sums)),
    "TransducerSimpleGrad": _gradient(Rule((*_SIDES, "grad_scores"), (), _refuse)),
}
