"""`python -m tf_seqops`."""

from unittest import mock

import pytest

from tests.support.calls import EXAMPLES
from tests.support.runner import run_python
from tf_seqops import __main__ as self_check
from tf_seqops._runtime import library
from tools.wheel_environment import assert_self_check_passed


def test_the_self_check_passes():
    text = run_python("-m", "tf_seqops").stdout
    assert "native: True" in text
    assert_self_check_passed(text, "full")


@pytest.mark.parametrize(
    ("name", "op"),
    [("ctc_loss", "ctc_loss_grad"), ("masked_mean", "masked_mean"), ("gather_tree", "gather_tree")],
)
def test_the_self_check_sees_a_wrong_kernel(name, op, capsys):
    real = getattr(library.ops, f"seq_ops_{op}")
    with (
        mock.patch.object(library.ops, f"seq_ops_{op}", lambda *a, **k: 2 * real(*a, **k)),
        mock.patch.object(self_check, "find_examples", return_value={name: EXAMPLES[name]}),
    ):
        assert self_check.main() == 1
    assert "FAILED" in capsys.readouterr().out


def test_the_self_check_sees_a_search_that_ignores_its_language_model(capsys):
    real = library.ops.seq_ops_text_read

    def blind(language_model, **arguments):
        return real(language_model=language_model[:0], **arguments)

    with (
        mock.patch.object(self_check, "find_examples", dict),
        mock.patch.dict("sys.modules", tqdm=None),
    ):
        assert self_check.main() == 0
        with mock.patch.object(library.ops, "seq_ops_text_read", blind):
            assert self_check.main() == 1
    assert "it reads the wrong text" in capsys.readouterr().out
