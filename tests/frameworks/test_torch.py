"""The ops among the rest of PyTorch: compilers, autocast, checkpoints, layouts and processes."""

import contextlib
import copy
import datetime
import random
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.frameworks.support import DEVICE, Torch, draw_ctc, import_torch, to_numpy

torch = import_torch()
ops, array = Torch().ops, Torch().array
PLACE = "cuda" if DEVICE == "cuda" else "cpu"

from torch.autograd import forward_ad  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from seqops.torch._framework import OPERATORS, TORCH  # noqa: E402
from seqops.torch._operators import Operator  # noqa: E402


def draw(batch=4, time=12, size=3, classes=6):
    logits, labels, sizes, frames = draw_ctc(batch, time, size, classes)
    return [array(x) for x in (np.nan_to_num(logits), labels % classes, sizes, frames)]


def every_function(x, labels, sizes, frames, tokens):
    """Returns a number that depends on each function but the joint loss."""
    by_time, steps = x.transpose(0, 1), x[:, : labels.shape[1] + 1]
    cells, rows = x[:, :, None] + steps[:, None], (sizes, frames)
    simple, windows = ops.transducer_simple_loss(labels, x, steps, *rows, predictor_scale=0.25)
    decoded = ops.ctc_greedy_decode(by_time, frames)
    beams = decoded.tokens.t()[:, :, None]
    parts = [
        ops.ctc_loss(by_time, labels, frames, sizes),
        ops.CTCLoss(from_logits=False)(by_time.softmax(2), tokens, frames, sizes),
        ops.rnnt_loss(cells, labels, frames, sizes, blank=0, clamp=0.25),
        ops.rnnt_loss(cells, labels, frames, sizes, blank=0, fused_log_softmax=False),
        ops.transducer_loss(labels, torch.cat([cells, cells[..., :2]], 3), *rows, durations=[0, 1]),
        *(simple, windows, decoded.log_probs),
        ops.ctc_align(labels, by_time, *rows).starts,
        ops.gather_tree(beams, torch.zeros_like(beams), frames, 1),
        ops.masked_mean(x, lengths=frames),
        ops.masked_mean(x, x[..., 0].sigmoid()),
    ]
    return torch.stack([part.float().sum() for part in parts]).sum()


def arguments_of(*sizes):
    x, labels, sizes, frames = draw(*sizes)
    tokens = torch.cat([row[:size] for row, size in zip(labels, sizes, strict=True)])
    return x.requires_grad_(), labels, sizes, frames, tokens


def with_gradient(function, arguments, sources=None):
    value = function(*arguments)
    return to_numpy([value, *torch.autograd.grad(value, sources or arguments[:1])])


def assert_all_close(found, expected, error=1e-5):
    for values, wanted in zip(found, expected, strict=True):
        assert_allclose(values, wanted, error, error, equal_nan=False)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_graph_serves_all_sizes(backend):
    torch.compiler.reset()
    compiled = torch.compile(every_function, backend=backend, fullgraph=True, dynamic=True)
    for i, sizes in enumerate([(4, 13, 3, 7), (6, 21, 4, 9), (8, 17, 5, 11)]):
        arguments = arguments_of(*sizes)
        # PyTorch 2.6 compiles again when another of two sizes becomes the lesser.
        is_fixed = i > 0 and torch.__version__ >= "2.7"
        with torch.compiler.set_stance("fail_on_recompile" if is_fixed else "default"):
            found = with_gradient(compiled, arguments)
        assert_all_close(found, with_gradient(every_function, arguments))
    arguments[1][0, 0] = 99
    with pytest.raises(ValueError, match="row 0, position 0 is 99"):
        compiled(*arguments)


def test_an_export_keeps_its_gradients():
    class Model(torch.nn.Module):
        def forward(self, x, labels, sizes, frames):
            loss = ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes)
            return loss + ops.masked_mean(x, lengths=frames).sum()

    first, (x, *rows) = tuple(draw()), draw()
    other = [(-x).requires_grad_(), *(row.flip(0) for row in rows)]
    exported = torch.export.export(Model(), (first[0].requires_grad_(), *first[1:])).module()
    assert_all_close(with_gradient(exported, other), with_gradient(Model(), other))
    # Nothing needs a gradient while this one is traced, so the op saves nothing for one.
    exported = torch.export.export(Model(), (x, *rows)).module()
    assert_all_close(with_gradient(exported, other), with_gradient(Model(), other))


@pytest.mark.slow
def test_opcheck():
    calls, run = {}, Operator.__call__

    def record(operator, arguments):
        calls.setdefault(operator, arguments)
        return run(operator, arguments)

    x, labels, *_ = arguments = arguments_of()
    with mock.patch.object(Operator, "__call__", record):
        every_function(*arguments).backward()
        frames = {"logits": x.detach(), "logits_time_major": False}
        TORCH.call("CtcBeamSearchDecode", **frames)
        TORCH.call("CtcErrors", labels=labels[:, :1], **frames)
        TORCH.call("EditDistance", hypotheses=labels, references=labels)
    assert set(calls) == set(OPERATORS.values())
    for operator, given in calls.items():
        is_last = operator.kernel.name.endswith("Grad") and "Mean" not in operator.kernel.name
        inputs = [
            x if x is None else x.detach().clone().requires_grad_(x.requires_grad and not is_last)
            for x in map(given.get, operator.kernel.schema.inputs)
        ]
        settings = {name: x for name, x in given.items() if name in operator.kernel.schema.defaults}
        torch.library.opcheck(operator.default, tuple(inputs), settings)


def test_tensors_need_not_be_contiguous():
    def spread(x):
        return x.detach().repeat_interleave(2, -1)[..., 1::2].requires_grad_(x.requires_grad)

    arguments = arguments_of()
    found = with_gradient(every_function, list(map(spread, arguments)))
    assert_all_close(found, with_gradient(every_function, arguments), 1e-6)


@pytest.mark.skipif(DEVICE != "cpu", reason="Only the CPU's kernels use threads.")
def test_the_kernels_borrow_the_threads_of_pytorch():
    def own_threads():
        return sum(x.read_text() == "seqops\n" for x in Path("/proc/self/task").glob("*/comm"))

    arguments, before, results = arguments_of(16, 200, 9, 64), own_threads(), []
    usual = torch.get_num_threads()
    try:
        for count in 1, before + 3:
            torch.set_num_threads(count)
            x, labels, sizes, frames, _ = arguments
            loss = ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes, reduction="none")
            results.append([loss, *torch.autograd.grad(loss.sum(), x)])
    finally:
        torch.set_num_threads(usual)
    assert own_threads() == before
    assert all(map(torch.equal, *results))


def test_tensors_without_values_give_shapes():
    x, labels, sizes, frames = (tensor.to("meta") for tensor in draw())
    assert ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes, reduction="none").shape == (4,)
    assert ops.ctc_align(labels, x.transpose(0, 1), sizes, frames).ends.shape == (4, 3)


def test_second_derivatives():
    x, labels, sizes, frames, _ = arguments_of()

    def second(function):
        (gradient,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
        return to_numpy(torch.autograd.grad(gradient.square().sum(), x))

    def plain(x):
        return (x * x[..., :1].exp()).sum(1) / x[..., :1].exp().sum(1)

    assert_all_close(second(lambda x: ops.masked_mean(x, x[..., 0].exp())), second(plain), 1e-3)
    cells, rows = lambda x: x[:, :, None] + x[:, None, :4], (sizes, frames)
    for loss in (
        lambda x: ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes),
        lambda x: ops.transducer_loss(labels, cells(x), *rows),
        lambda x: ops.rnnt_loss(cells(x), labels, frames, sizes, 0, fused_log_softmax=False),
        lambda x: ops.transducer_simple_loss(labels, x, x[:, :4], *rows)[0],
        lambda x: ops.transducer_joint_loss(labels, x, x[:, :4], torch.add, *rows),
    ):
        with pytest.raises(NotImplementedError, match="no second derivative"):
            second(loss)


class Transducer(torch.nn.Module):
    """Its joiner reads a tied weight, and `whole` gives the same loss from all logits."""

    def __init__(self, last=None, whole=False):
        super().__init__()
        torch.manual_seed(0)
        self.encoder, self.hidden = torch.nn.Linear(6, 8), torch.nn.Linear(8, 8)
        self.embedding = torch.nn.Embedding(6, 8)
        self.last, self.whole = last or torch.nn.Identity(), whole
        self.to(PLACE)

    def forward(self, x, labels, sizes, frames):
        encoded, head = self.encoder(x), self.embedding.weight.tanh().t()
        predicted = self.embedding(torch.nn.functional.pad(labels, (1, 0)))

        def join(frames, predictions):
            return self.last(self.hidden(frames + predictions).tanh()) @ head

        if self.whole:
            logits = join(encoded[:, :, None], predicted[:, None])
            losses = ops.transducer_loss(labels, logits, sizes, frames)
        else:
            arguments = labels, encoded, predicted, join, sizes, frames
            losses = ops.transducer_joint_loss(*arguments, max_bytes=4000)
        return losses.mean() + ops.ctc_loss((encoded @ head).transpose(0, 1), labels, frames, sizes)


def gradients_of(model, call=None, context=contextlib.nullcontext):
    x, *rows = draw()
    with context():
        loss = (model if call is None else call)(x.requires_grad_(), *rows)
    assert loss.dtype == torch.float32
    model.zero_grad()
    loss.backward()
    return to_numpy([loss, x.grad, *(weight.grad for weight in model.parameters())])


@pytest.mark.parametrize("how", ["eager", "checkpoint", "reentrant", "compiled", "compiled joiner"])
def test_a_model_gets_the_gradients_of_whole_logits(how):
    model = Transducer()
    call = {
        "checkpoint": lambda *x: checkpoint(model, *x, use_reentrant=False),
        "reentrant": lambda *x: checkpoint(model, *x, use_reentrant=True),
        "compiled": torch.compile(model, backend="aot_eager"),
    }.get(how)
    if how == "compiled joiner":
        model.hidden.compile(backend="aot_eager")
    assert_all_close(gradients_of(model, call), gradients_of(Transducer(whole=True)))


def test_autocast():
    def autocast():
        return torch.autocast(PLACE, torch.bfloat16)

    model, types = Transducer(), set()
    model.hidden.register_forward_hook(lambda _, __, result: types.add(result.dtype))
    found = gradients_of(model, context=autocast)
    assert types == {torch.bfloat16}
    for values, wanted in zip(found, gradients_of(Transducer(whole=True)), strict=True):
        assert_allclose(values, wanted, 0, 0.03 * abs(wanted).max())
    with autocast():
        found = with_gradient(every_function, arguments_of())
    assert_all_close(found, with_gradient(every_function, arguments_of()), 1e-6)


def test_a_weights_hook_sees_its_whole_gradient_once():
    model, seen = Transducer(), []
    model.hidden.bias.register_hook(lambda grad: seen.append(grad) or 2 * grad)
    found, expected = gradients_of(model), gradients_of(Transducer(whole=True))
    assert len(seen) == 1
    assert_allclose(found[5], 2 * expected[5], 1e-5, 1e-5)


def test_a_tensor_that_was_computed_outside_the_joiner_gets_its_own_gradient():
    x, labels, sizes, frames = draw()
    weight = torch.linspace(-1, 1, 36, device=PLACE).reshape(6, 6).requires_grad_()
    fast, seen = weight.tanh(), []
    fast.register_hook(seen.append)

    def join(frames, predictions):
        return torch.stack([(frames + predictions) @ weight]).sum(0).tanh() @ fast

    tiled = ops.transducer_joint_loss(labels, x, x[:, 4:8], join, sizes, frames, max_bytes=4000)
    whole = ops.transducer_loss(labels, join(x[:, :, None], x[:, None, 4:8]), sizes, frames)
    grads = [
        torch.autograd.grad(y.sum(), [fast, weight], retain_graph=True) for y in (tiled, whole)
    ]
    assert_all_close(*map(to_numpy, grads))
    assert len(seen) == 2

    class Product(torch.autograd.Function):
        forward = staticmethod(lambda _, x, y: x @ y)

    with pytest.raises(ValueError, match="computed outside of it straight to"):
        ops.transducer_joint_loss(
            labels, x, x[:, :4], lambda a, _: Product.apply(a, fast), None, None
        )


def test_forward_mode_is_refused():
    x, labels, sizes, frames = draw()
    for function in (
        ops.masked_mean,
        lambda x: ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes),
        lambda y: ops.transducer_joint_loss(
            labels, x, x[:, :4], lambda a, _: a * y[0, 0], sizes, frames
        ),
    ):
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
            function(forward_ad.make_dual(x, x))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(ops.masked_mean, (x,), (x,))


def test_weights_that_only_some_cells_use_get_their_gradients():
    x, labels, sizes, frames = draw()
    x[-1, 2, 0], rare = 50, torch.ones(6, device=PLACE, requires_grad=True)

    def join(frames, predictions):
        is_rare = frames[..., :1] > 40
        return (
            torch.where(is_rare, rare, frames) + predictions
            if is_rare.any()
            else frames + predictions
        )

    tiled = ops.transducer_joint_loss(labels, x, x[:, 4:8], join, sizes, frames, max_bytes=1)
    whole = ops.transducer_loss(labels, join(x[:, :, None], x[:, None, 4:8]), sizes, frames)
    assert_all_close(*(to_numpy(torch.autograd.grad(y.sum(), rare)) for y in (tiled, whole)))


NOISES = {
    "dropout": torch.nn.Dropout(0.5),
    "Python's": lambda x: x * random.random(),
    "NumPy's": lambda x: x * np.random.random(),
}


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_noise_is_the_same_in_both_passes(noise):
    model, arguments = Transducer(noise), draw()

    def loss_after(change):
        moved = copy.deepcopy(model)
        moved.hidden.bias.data += change
        torch.manual_seed(1), random.seed(1), np.random.seed(1)
        return moved(*arguments), moved.hidden.bias

    loss, bias = loss_after(0)
    state = torch.get_rng_state()
    slope = torch.autograd.grad(loss, bias)[0].sum()
    assert torch.equal(state, torch.get_rng_state())
    assert_allclose(slope.item(), (loss_after(0.01)[0] - loss_after(-0.01)[0]).item() / 0.02, 5e-3)


def test_a_joiner_that_cannot_run_in_tiles_or_twice_is_refused():
    with pytest.raises(ValueError, match="mixes its rows"), torch.no_grad():
        Transducer(torch.nn.BatchNorm1d(8))(*draw())
    assert Transducer(torch.nn.BatchNorm1d(8)).eval()(*draw()).isfinite()
    own = torch.Generator(PLACE)
    noisy = Transducer(lambda x: x * torch.rand(x.shape, generator=own, device=PLACE))
    with pytest.raises(ValueError, match="a generator of its own"):
        noisy(*draw())
    model = Transducer(torch.nn.Dropout(0.5))
    loss = model(*draw())
    model.eval()
    with pytest.raises(RuntimeError, match="gave other logits"):
        loss.backward()
    model = Transducer()
    loss = model(*draw())
    with torch.no_grad():
        model.hidden.bias += 1e-9
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode():
    with torch.inference_mode():
        found = [Transducer()(*draw()), every_function(*arguments_of())]
    expected = [Transducer(whole=True)(*draw()), every_function(*arguments_of())]
    assert_all_close(to_numpy(found), to_numpy(expected))


def train_in_a_group(rank, folder):
    timeout = datetime.timedelta(minutes=2)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", timeout, 2, rank)
    model = torch.nn.parallel.DistributedDataParallel(Transducer())
    for _ in range(2):
        model.zero_grad()
        model(*(x[2 * rank : 2 * rank + 2] for x in draw())).backward()
    torch.save([x.grad for x in model.parameters()], folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_in_a_group, (tmp_path,), 2)
    for rank in range(2):
        found = to_numpy(torch.load(tmp_path / f"{rank}.pt"))
        assert_all_close(found, gradients_of(Transducer(whole=True))[2:])
