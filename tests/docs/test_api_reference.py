import inspect

import pytest

pytest.importorskip("griffe")

import seqops
import tf_seqops
from tools import api_reference


def test_the_pages_are_those_of_the_docstrings():
    """If this fails, run `make docs`."""
    written = {file.name: file.read_text("utf-8") for file in api_reference.FOLDER.iterdir()}
    pages = api_reference.PAGES.items()
    assert written == {file: api_reference.render(page) for file, page in pages}


def test_every_public_name_has_one_entry():
    public = [f"seqops.{name}" for name in seqops.__all__]
    for name in tf_seqops.__all__:
        value, name = getattr(tf_seqops, name), f"tf_seqops.{name}"
        public += [f"{name}.{x}" for x in value.__all__] if inspect.ismodule(value) else [name]
    pages = api_reference.PAGES.values()
    pages = [page for page in pages if page.sources]  # The others list all of their module.
    listed = [f"{page.package}.{name}" for page in pages for name in api_reference.names_on(page)]
    assert sorted(listed) == sorted(public)


def test_an_argument_that_is_not_explained_is_an_error(monkeypatch):
    packages = api_reference.load_packages.__wrapped__()
    monkeypatch.setattr(api_reference, "load_packages", lambda: packages)
    docstring = packages["tf_seqops.masked_mean"].docstring
    docstring.value = "\n".join(x for x in docstring.lines if "keepdims:" not in x)
    with pytest.raises(ValueError, match=r"masked_mean takes .*keepdims"):
        api_reference.render(api_reference.PAGES["pooling.md"])
