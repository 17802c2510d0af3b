"""What only a real GPU can show of `seqops.torch`: streams, CUDA graphs and the host's tensors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.frameworks.support import DEVICE, Torch, draw_ctc, import_torch, to_numpy

if DEVICE != "cuda":
    pytest.skip("SEQOPS_TEST_DEVICE is not cuda.", allow_module_level=True)

torch = import_torch()
ops = Torch().ops
_BUSY_CYCLES = 10**8  # About 50 ms.


def draw(seed=0, device="cuda"):
    logits, labels, sizes, frames = draw_ctc(seed=seed)
    arrays = np.nan_to_num(logits), labels % 6, sizes, frames
    return [torch.tensor(x, device=device) for x in arrays]


def losses_and_gradient(x, labels, sizes, frames):
    x = x.detach().requires_grad_()
    losses = ops.ctc_loss(x.transpose(0, 1), labels, frames, sizes, reduction="none")
    losses = losses + ops.transducer_loss(labels, x[:, :, None] + x[:, None, :5], sizes, frames)
    losses = losses + ops.masked_mean(x, lengths=frames).sum(1)
    return [losses.detach(), *torch.autograd.grad(losses.sum(), x)]


def assert_as_on_the_cpu(found, seed):
    assert all(x.is_cuda for x in found)
    for values, wanted in zip(found, losses_and_gradient(*draw(seed, "cpu")), strict=True):
        assert_allclose(to_numpy(values), to_numpy(wanted), 1e-5, 1e-5, equal_nan=False)


def test_the_kernels_wait_for_the_current_stream():
    arguments, later = draw(), draw(seed=1)
    losses_and_gradient(*arguments)  # Loading a kernel for the first time waits for all streams.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(_BUSY_CYCLES)
        for tensor, values in zip(arguments, later, strict=True):
            tensor.copy_(values)
        assert_as_on_the_cpu(losses_and_gradient(*arguments), seed=1)


def test_a_call_does_not_wait_for_other_streams():
    arguments, other = draw(), torch.cuda.Stream()
    losses_and_gradient(*arguments)
    with torch.cuda.stream(other):
        torch.cuda._sleep(40 * _BUSY_CYCLES)
    losses_and_gradient(*arguments)
    assert not other.query()
    other.synchronize()


@pytest.mark.parametrize("pinned", [False, True])
def test_labels_and_lengths_may_lie_on_the_host_and_change_after_the_call(pinned):
    x, *rows = draw(device="cpu")
    x, rows = x.cuda(), [row.pin_memory() if pinned else row for row in rows]
    assert_as_on_the_cpu(losses_and_gradient(x, *rows), seed=0)
    mask = torch.arange(x.shape[1]) < rows[2][:, None]
    mask = mask.pin_memory() if pinned else mask
    expected = ops.masked_mean(x, mask.cuda())
    torch.cuda._sleep(_BUSY_CYCLES)
    found = ops.masked_mean(x, mask)  # This op has nothing to check, and so does not wait.
    mask.fill_(False)
    assert torch.equal(found, expected)


def test_a_bad_value_leaves_the_gpu_usable_among_threads():
    def call(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            x, labels, *lengths = draw(seed)
            with pytest.raises(ValueError, match="row 0, position 0 is 99"):
                losses_and_gradient(x, torch.full_like(labels, 99), *lengths)
            assert_as_on_the_cpu(losses_and_gradient(x, labels, *lengths), seed)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(32)))


def test_a_cuda_graph_replays_and_marks_a_bad_row():
    arguments, graph = draw(), torch.cuda.CUDAGraph()
    losses_and_gradient(*arguments)
    with torch.cuda.graph(graph):
        results = losses_and_gradient(*arguments)
    for tensor, values in zip(arguments, draw(seed=1), strict=True):
        tensor.copy_(values)
    graph.replay()
    assert_as_on_the_cpu(results, seed=1)
    arguments[1][2, 0] = 99
    graph.replay()
    assert_array_equal(to_numpy(results[0].isnan()), [False, False, True, False])


@pytest.mark.slow
def test_the_compilers_cuda_graphs():
    def losses(x, labels, sizes, frames):
        return ops.ctc_loss((2 * x).transpose(0, 1), labels, frames, sizes, reduction="none")

    compiled = torch.compile(losses, mode="reduce-overhead", fullgraph=True)
    for seed in range(4):
        x, *rows = draw(seed)
        found, expected = (
            to_numpy([y := f(x.requires_grad_(), *rows), *torch.autograd.grad(y.sum(), x)])
            for f in (compiled, losses)
        )
        for values, wanted in zip(found, expected, strict=True):
            assert_allclose(values, wanted, 1e-6, 1e-6, equal_nan=False)
    rows[0][2, 0] = 99
    assert_array_equal(to_numpy(compiled(x, *rows).isnan()), [False, False, True, False])
