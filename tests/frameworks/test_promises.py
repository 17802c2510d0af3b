"""What programs and stored files rely on in `seqops.torch` and `seqops.jax`."""

import doctest
import inspect

from numpy.testing import assert_allclose

from tests.frameworks.support import ROOT, Torch

PROMISED = ROOT / "tests" / "framework_signatures.txt"
FIXTURES = sorted(ROOT.glob("tests/fixtures/*/torch/ctc_loss.pt"))


def signatures(module):
    for name in module.__all__:
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        bare = inspect.Signature([x.replace(annotation=x.empty) for x in parameters])
        yield f"{module.__name__}.{name}{bare}"


def test_the_signatures_are_the_promised_ones(not_tensorflow):
    module, lines = not_tensorflow.ops, PROMISED.read_text().splitlines()
    assert list(signatures(module)) == [x for x in lines if x.startswith(module.__name__)]


def test_docstrings(not_tensorflow):
    module, runner = not_tensorflow.ops, doctest.DocTestRunner()
    names = {"seqops": __import__("seqops"), "torch": not_tensorflow.xp, "jnp": not_tensorflow.xp}
    for name in module.__all__:
        text = inspect.getdoc(getattr(module, name))
        runner.run(doctest.DocTestParser().get_doctest(text, dict(names), name, None, None))
    assert (runner.tries > 1, runner.failures) == (True, 0)


def test_a_pickled_loss_opens():
    """`torch.save` of a whole model stores it so."""
    torch = Torch().xp
    assert FIXTURES
    for file in FIXTURES:
        loss = torch.load(file, weights_only=False)
        assert (loss.blank, loss.reduction, loss.zero_infinity, loss.from_logits) == (
            -1,
            "sum",
            True,
            True,
        )
        value = loss(torch.zeros(2, 2, 3), torch.tensor([[1, 1], [1, 0]]), [2, 2], [2, 1])
        assert_allclose(value.exp().item(), 3, 1e-6)
