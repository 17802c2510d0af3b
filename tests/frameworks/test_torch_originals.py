"""The losses that replace those of PyTorch and torchaudio, in every form of their arguments."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.frameworks.support import Torch, draw_ctc, import_torch, to_numpy
from tests.transducer import reference
from tests.transducer.support import draw_logits

torch = import_torch()
ops, array = Torch().ops, Torch().array
original = torch.nn.functional.ctc_loss


def with_gradient(function, logits):
    logits = logits.detach().requires_grad_()
    loss = function(logits)
    weights = torch.linspace(0.5, 2, loss.numel()).reshape(loss.shape).to(loss)
    return loss, torch.autograd.grad(loss, logits, weights)[0]


def assert_same_as_torch(logits, *arguments, error=1e-6, **options):
    ours = with_gradient(lambda x: ops.ctc_loss(x.log_softmax(-1), *arguments, **options), logits)
    theirs = with_gradient(
        lambda x: original(x.log_softmax(-1), *arguments, **options), logits.double()
    )
    assert (ours[0].shape, ours[0].dtype) == (theirs[0].shape, logits.dtype)
    assert_allclose(to_numpy(ours[0]), to_numpy(theirs[0]), error)
    assert_allclose(to_numpy(ours[1]), to_numpy(theirs[1]), 0, 2 * error)


def draw(**options):
    logits, labels, sizes, frames = draw_ctc(**options)
    return [array(x) for x in (np.nan_to_num(logits).swapaxes(0, 1), labels % 6, frames, sizes)]


def end_to_end(labels, sizes):
    return torch.cat([row[:size] for row, size in zip(labels, sizes, strict=True)])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("form", ["tensors", "tuples", "int32", "floats", "end to end", "columns"])
def test_each_form_of_a_batch(form, reduction):
    logits, labels, frames, sizes = draw(blank=5)
    rows = {
        "tensors": (labels, frames, sizes),
        "tuples": (labels, tuple(frames.tolist()), tuple(sizes.tolist())),
        "int32": (labels.int(), frames.int().cpu(), sizes.int().cpu()),
        "floats": (labels.float(), frames, sizes),
        "end to end": (end_to_end(labels, sizes), frames.tolist(), sizes.tolist()),
        "columns": (labels, frames[:, None], sizes[:, None]),
    }[form]
    assert_same_as_torch(logits, *rows, blank=5, reduction=reduction)


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_one_row_by_itself(reduction):
    logits, labels, frames, sizes = draw()
    assert_same_as_torch(logits[:, 0], labels[0], frames[0], sizes[0], reduction=reduction)
    assert_same_as_torch(logits[:, 0], labels[:1], (12,), (3,), reduction=reduction)


def test_float64_is_exact_and_keeps_our_rules():
    logits, labels, frames, sizes = draw()
    assert_same_as_torch(logits.double(), labels, frames, sizes, error=1e-13)
    logits = logits.double()
    logits[1, 0, 2], frames[2] = -torch.inf, 0
    for zero_infinity in False, True:
        arguments = labels, frames, sizes, 0, "none", zero_infinity
        wide, narrow = (
            with_gradient(lambda x, others=arguments: ops.ctc_loss(x, *others), values)
            for values in (logits, logits.float())
        )
        assert wide[0][2] == (0 if zero_infinity else torch.inf)
        for found, expected in zip(wide, narrow, strict=True):
            assert_allclose(to_numpy(found), to_numpy(expected), 1e-6, 1e-6, equal_nan=False)
    probabilities = logits.softmax(2) * (torch.arange(12).to(frames)[:, None] < frames)[..., None]
    wide, narrow = (
        with_gradient(lambda x: ops.ctc_loss(x, *arguments, from_logits=False), values)
        for values in (probabilities, probabilities.float())
    )
    assert_allclose(*(to_numpy(x[1] * probabilities) for x in (wide, narrow)), 0, 1e-6, False)
    with pytest.raises(TypeError, match="no float64"):
        ops.masked_mean(logits)


def test_the_signatures_start_with_those_of_the_originals():
    for ours, theirs in (ops.ctc_loss, original), (ops.CTCLoss, torch.nn.CTCLoss):
        own, wanted = (
            [(x.name, x.default) for x in inspect.signature(f).parameters.values()]
            for f in (ours, theirs)
        )
        assert own[: len(wanted)] == wanted


def test_the_module():
    logits, *rows = draw(blank=2)
    rows[1][0] = 1
    module = copy.deepcopy(pickle.loads(pickle.dumps(ops.CTCLoss(2, "sum", True))))
    expected = torch.nn.CTCLoss(2, "sum", True)(logits.double().log_softmax(2), *rows)
    assert_allclose(module(logits, *rows).item(), expected.item(), 1e-6)
    assert ops.CTCLoss(2)(logits, *rows) == torch.inf


def test_bad_arguments_are_named():
    logits, labels, frames, sizes = draw()
    with pytest.raises(ValueError, match="target_lengths must add up to"):
        ops.ctc_loss(logits, end_to_end(labels, sizes)[1:], frames, sizes)
    with pytest.raises(ValueError, match="reduction must be"):
        ops.ctc_loss(logits, labels, frames, sizes, reduction="average")
    with pytest.raises(ValueError, match="row 0 is 13"):
        ops.ctc_loss(logits, labels, frames + 1, sizes)
    with pytest.raises(TypeError, match="targets must be a dense tensor"):
        ops.ctc_loss(logits, labels.to_sparse(), frames, sizes)


def test_a_transposed_view_is_not_copied():
    logits, *rows = draw()
    batch_major = logits.transpose(0, 1).contiguous().requires_grad_()
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        loss = ops.ctc_loss(batch_major.transpose(0, 1), *rows)
    assert any(x.is_contiguous() and x.data_ptr() == batch_major.data_ptr() for x in kept)
    assert loss == ops.ctc_loss(logits.contiguous(), *rows)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("clamp", [-1, 0.125])
def test_rnnt_loss(reduction, clamp):
    logits, rows = draw_logits(3, 9, 4, 6, {"blank_index": -1})
    labels, sizes, frames = (array(np.int32(x)) for x in rows)
    loss, gradient = with_gradient(
        lambda x: ops.rnnt_loss(x, labels, frames, sizes, clamp=clamp, reduction=reduction),
        array(logits),
    )
    losses, expected = reference.batch(logits, *rows, blank_index=-1)
    expected = expected.clip(-clamp, clamp) if clamp > 0 else expected
    factors = {"none": [0.5, 1.25, 2], "mean": [0.5 / 3], "sum": [0.5]}[reduction]
    assert_allclose(to_numpy(loss), getattr(np, reduction, np.array)(losses), 1e-6)
    assert_allclose(to_numpy(gradient), expected * np.reshape(factors, [-1, 1, 1, 1]), 0, 2e-6)


@pytest.mark.parametrize("shift", [-1.0, 4.0])
def test_without_the_fused_softmax_scores_count_as_they_are(shift):
    values, rows = draw_logits(3, 9, 4, 6, {})
    values += shift
    labels, sizes, frames = map(array, rows)
    loss, gradient = with_gradient(
        lambda x: ops.rnnt_loss(x, labels, frames, sizes, 0, -1, "sum", False), array(values)
    )
    total, expected = 0, np.zeros(values.shape)
    for row, (label, size, time) in enumerate(zip(*rows, strict=True)):
        used, places = np.float64(values[row, :time, : size + 1]), np.arange(size)
        of_label = np.pad(used[:, places, label[:size]], [(0, 0), (0, 1)], constant_values=-np.inf)
        own, blanks, tokens, _ = reference.occupancies(used[..., 0], of_label)
        total += own
        expected[row, :time, : size + 1, 0] = -blanks
        expected[row][:time, places, label[:size]] = -tokens[:, :-1]
    assert_allclose(loss.item(), total, 1e-6)
    assert_allclose(to_numpy(gradient), expected / 2, 0, 1e-6)


@pytest.mark.parametrize("fused", [True, False])
def test_beside_torchaudio(fused):
    theirs = pytest.importorskip("torchaudio.functional").rnnt_loss
    own, wanted = (
        [(x.name, x.default) for x in inspect.signature(f).parameters.values()]
        for f in (ops.rnnt_loss, theirs)
    )
    assert own[: len(wanted)] == wanted
    logits, rows = draw_logits(3, 9, 4, 6, {"blank_index": -1})
    labels, sizes, frames = (array(np.int32(x)) for x in rows)
    rows, settings = (labels % 5, frames, sizes), (-1, 0.25, "none", fused)
    logits = array(np.nan_to_num(logits))
    found = with_gradient(lambda x: ops.rnnt_loss(x, *rows, *settings), logits)
    rows = [x.cpu() for x in rows]  # Its kernel for CUDA is wrong for a row with no labels.
    expected = with_gradient(lambda x: theirs(x, *rows, *settings), logits.cpu())
    for values, others in zip(found, expected, strict=True):
        assert_allclose(to_numpy(values), to_numpy(others), 1e-5, 1e-5)
