import inspect

import pytest

pytest.importorskip("griffe")

import tf_seqops
from tools import api_reference


@pytest.fixture
def package():
    return api_reference.load_package()


def test_the_pages_are_those_of_the_docstrings(package):
    """If this fails, run `make docs`."""
    written = {file.name: file.read_text("utf-8") for file in api_reference.FOLDER.iterdir()}
    pages = api_reference.PAGES.items()
    assert written == {file: api_reference.render(page, package) for file, page in pages}


def test_every_public_name_has_one_entry(package):
    public = []
    for name in tf_seqops.__all__:
        value = getattr(tf_seqops, name)
        public += [f"{name}.{x}" for x in value.__all__] if inspect.ismodule(value) else [name]
    pages = api_reference.PAGES.values()
    listed = [name for page in pages for name in api_reference.names_on(page, package)]
    assert sorted(listed) == sorted(public)


def test_an_argument_that_is_not_explained_is_an_error(package):
    docstring = package["masked_mean"].docstring
    docstring.value = "\n".join(x for x in docstring.lines if "keepdims:" not in x)
    with pytest.raises(ValueError, match=r"masked_mean takes .*keepdims"):
        api_reference.render(api_reference.PAGES["pooling.md"], package)
