"""Sphinx's settings, for `make docs`."""

from sphinx.application import Sphinx

project = html_title = "tf-seqops"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = html_copy_source = False
smartquotes = False

_MENU = {
    "Guides": [
        *("guides/training", "guides/word_pieces", "guides/transducer"),
        *("guides/hugging_face", "guides/language_model"),
        *("guides/subtitles", "guides/serving"),
        *("guides/embeddings", "guides/generation", "troubleshooting"),
    ],
    "Topics": [
        *("installation", "keras", "pytorch", "jax", "vocabularies", "text"),
        *("transducer", "transducer_model", "deployment", "migration", "performance"),
    ],
    "Reference": [
        *("api/ctc", "api/transducer", "api/text", "api/seqops", "api/pooling"),
        *("api/beam_search", "api/keras", "api/compat", "api/runtime"),
        *("api/torch", "api/jax", "rules"),
    ],
    "Internals": ["building", "architecture", "kernels", "ctc_on_the_cpu", "gpu"],
}


def _add_menu(app: Sphinx, page: str, source: list[str]) -> None:
    """The menu is added here, so that the first page can stay plain Markdown."""
    if page == "index":
        for caption, pages in _MENU.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
            source[0] += "\n".join(lines)


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_menu)
