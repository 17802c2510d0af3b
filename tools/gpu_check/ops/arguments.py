"""The ops that check and convert arguments, and the confidences of an alignment."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.ctc import reference
from tools.gpu_check.kernels import Kernels, download, upload
from tools.gpu_check.ops import ROUNDING, Case, case

OPS = ["LengthMask", "CtcUsedFrames", "PadLabels", "LogProbabilities", "CtcConfidences"]

# A warp takes a row of the first size, and a block one of the second.
_SIZES = 70, 8200


def checks(kernels: Kernels, small: bool) -> Iterator[Case]:
    for size in _SIZES:
        yield case(_frames_in_use, kernels, size)
        yield case(_pad_labels, kernels, size)
        yield case(_log_probabilities, kernels, "bfloat16" if size % 100 else "float32", size)
    for dtype in ROUNDING:
        yield case(_confidences, kernels, dtype)


def _frames_in_use(kernels: Kernels, time: int) -> None:
    mask = np.random.default_rng(time).random([3, time]) < 0.3
    lengths = np.array([time, time // 2, 0])
    used = mask & (np.arange(time) < lengths[:, None])
    given = upload(mask, "bool"), upload(lengths, "int32")
    kept = kernels.run("LengthMask", mask=given[0], lengths=given[1])["kept"]
    assert_array_equal(download(kept), used)
    logits = upload(np.zeros([time, 3, 2]), "float32")
    found = kernels.run("CtcUsedFrames", logits=logits, frame_mask=given[0], logit_length=given[1])
    assert_array_equal(download(found["used"]), used)
    spanned = (used.cumsum(1) > 0) & (used[:, ::-1].cumsum(1)[:, ::-1] > 0)
    assert_array_equal(download(found["spanned"]), spanned)


def _pad_labels(kernels: Kernels, width: int) -> None:
    lengths = np.array([3, 0, width])
    inside = np.arange(width) < lengths[:, None]
    expected = np.random.default_rng(width).integers(1, 99, inside.shape) * inside
    found = kernels.run(
        "PadLabels",
        values=upload(expected[inside], "int32"),
        limits=upload(lengths.cumsum(), "int64"),
        positions=upload(np.zeros(width), "bool"),
    )
    assert_array_equal(download(found["padded"]), expected)
    assert_array_equal(download(found["lengths"]), lengths)


def _log_probabilities(kernels: Kernels, dtype: str, classes: int) -> None:
    values = upload(np.random.default_rng(classes).uniform(0.01, 1, [3, classes]), dtype)
    used = upload([1, 0, 1], "bool")
    logits = kernels.run("LogProbabilities", probabilities=values, used=used)["logits"]
    assert_allclose(download(logits), np.log(download(values)) * [[1], [0], [1]], 3e-7)
    negative = upload(-np.eye(3, classes, 1), dtype)
    message = "cell 0, class 1 is -1"
    kernels.assert_refused(message, "LogProbabilities", probabilities=negative, used=used)


def _confidences(kernels: Kernels, dtype: str) -> None:
    """Each of 9 labels has the first two of its three frames."""
    random = np.random.default_rng(0)
    logits = upload(3 * random.standard_normal([27, 2, 301]), dtype)
    path, starts = random.integers(0, 301, [2, 27]), np.tile(np.arange(0, 27, 3), [2, 1])
    found = kernels.run(
        "CtcConfidences",
        logits=logits,
        path=upload(path, "int32"),
        starts=upload(starts, "int32"),
        ends=upload(starts + 2, "int32"),
    )["confidences"]
    log_probs = reference.log_softmax(download(logits)).swapaxes(0, 1)
    along = np.take_along_axis(log_probs, path[..., None], 2).reshape([2, 9, 3])
    assert_allclose(download(found), np.exp(along[..., :2].max(2)), 2e-6)


def timings(kernels: Kernels, small: bool) -> Iterator[Case]:
    """These ops take little time beside those that they serve."""
    return iter(())
