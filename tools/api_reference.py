"""Writes the pages of docs/api from the docstrings. `make docs` runs it.

The pages are plain Markdown and are committed, so that they can be read without the site. The
source is parsed and not imported, so this needs neither TensorFlow nor a build.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import griffe

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "docs" / "api"
_LINE_WIDTH = 88


class Page(NamedTuple):
    title: str
    introduction: str
    sources: str
    """The folders and modules whose public names it has, between spaces, or "" for all."""
    package: str = "tf_seqops"


PAGES = {
    "ctc.md": Page(
        "CTC functions",
        "These are **time-major** by default, as TensorFlow's are. For a Keras model's logits, pass"
        " `logits_time_major=False`.",
        "_ctc _edit_distance",
    ),
    "transducer.md": Page(
        "Transducers",
        "These are **batch-major**. [Train and decode a transducer](../guides/transducer.md) shows"
        " them in use.",
        "_transducer",
    ),
    "text.md": Page(
        "Text decoder and language models",
        "These take batch-major logits. [Text in detail](../text.md) explains their settings.",
        "_text _vocabulary _ngram",
    ),
    "seqops.md": Page(
        "Text without TensorFlow",
        "The package `seqops` needs only NumPy, and gives plain Python values."
        " [Read a model's text](../guides/hugging_face.md) shows it in use, and"
        " [Text in detail](../text.md) explains its settings.",
        "_text _vocabulary _ngram",
        "seqops",
    ),
    "torch.md": Page(
        "`seqops.torch`", "[PyTorch](../pytorch.md) shows these in use.", "", "seqops.torch"
    ),
    "jax.md": Page("`seqops.jax`", "[JAX](../jax.md) shows these in use.", "", "seqops.jax"),
    "pooling.md": Page(
        "Pooling",
        "[Pool sentence embeddings](../guides/embeddings.md) shows this in use.",
        "_pooling",
    ),
    "beam_search.md": Page(
        "Beam search",
        "[Generate with beam search](../guides/generation.md) shows these in use.",
        "_beams",
    ),
    "keras.md": Page(
        "Keras classes",
        "These are **batch-major**. Each layer also takes the arguments of any Keras layer, such as"
        " `name` and `dtype`.",
        "losses metrics layers models",
    ),
    "compat.md": Page(
        "Keras 2's CTC functions",
        "These take probabilities, and their blank is the last class.",
        "compat",
    ),
    "runtime.md": Page(
        "Run time",
        "[Deployment](../deployment.md) says when you need these.",
        "_runtime",
    ),
}
_PREFACE = (
    "B is the batch, T the frames or steps, C the classes, L a label's length and W the beam width."
    " [Rules and limits](../rules.md) has what all functions share."
)


@functools.cache
def load_packages() -> Any:
    loader = griffe.GriffeLoader(
        search_paths=[ROOT / "python"],
        docstring_parser="google",
        docstring_options={"warnings": False, "returns_multiple_items": False},
    )
    for name in "seqops", "tf_seqops":
        loader.load(name)
    return loader.modules_collection


def names_on(page: Page) -> Iterator[str]:
    """They keep the order of `__all__`."""
    package = load_packages()[page.package]
    if not page.sources:
        yield from package.exports
    for source in page.sources.split():
        for name in package.exports:
            if name == source:
                yield from (f"{name}.{member}" for member in package[name].exports)
            elif _home_of(package[name]).startswith(f"{page.package}.{source}."):
                yield name


def _home_of(item: Any) -> str:
    """The results of `tf_seqops`'s CTC functions are classes that it shares with `seqops`."""
    return str(item.canonical_path).replace("seqops._ops.ctc.", "tf_seqops._ctc.")


def _defined(item: Any) -> Any:
    """Returns the function behind one that a framework has bound, and any other item as it is."""
    return load_packages()[item.value.arguments[0].canonical_path] if item.is_attribute else item


def render(page: Page) -> str:
    names = list(names_on(page))
    package = {name: _defined(load_packages()[page.package][name]) for name in names}
    contents = ["| Name | Summary |", "|---|---|"] + [
        f"| [`{name}`](#{name.lower().replace('.', '')}) | {package[name].docstring.lines[0]} |"
        for name in names
    ]
    blocks = [
        "<!-- `make docs` writes this page from the docstrings, so edit those. -->",
        f"# {page.title}",
        f"{page.introduction} {_PREFACE}",
        *(["\n".join(contents)] if len(names) > 1 else []),
    ]
    for name in names:
        blocks += _entry(page.package, name, package[name])
    return "\n\n".join(blocks) + "\n"


def _entry(package: str, name: str, item: Any) -> Iterator[str]:
    yield f"## `{name}`"
    if item.is_function and item.path.startswith("seqops._ops."):  # TensorFlow's explains these.
        yield f"```py\n{_signature(f'{package}.{name}', list(item.parameters)[1:])}\n```"
        file = next(file for file, page in PAGES.items() if name in names_on(page) and page.sources)
        link = f"[`tf_seqops.{name}`]({file}#{name})"
        yield item.docstring.value.replace(f"`tf_seqops.{name}`", link)
        return
    if item.is_function:
        yield from _describe(f"{package}.{name}", item, item.docstring.parsed)
        return
    # What a class shares with the other package's is explained once, in a base that lies there.
    bases = [x for x in item.mro() if x.path.startswith("seqops.")]
    sections = [*item.docstring.parsed, *(x for base in bases for x in _shared_part(base))]
    # The package alone makes a class whose docstring names no arguments.
    takes_arguments = any(section.kind == "parameters" for section in sections)
    constructor = item.all_members["__init__"] if takes_arguments else None
    yield from _describe(f"{package}.{name}", constructor, sections)

    inherited = [x for x in item.inherited_members.values() if bases or x.name == "update_state"]
    members = [x for x in [*item.members.values(), *inherited] if x.docstring and not x.is_private]
    if fields := [(x.name, x.docstring.value) for x in members if x.is_attribute]:
        yield _table("Attribute", fields)
    for method in members:
        if method.is_function and not method.docstring.value.startswith("Keras calls this"):
            yield f"### `{item.name}.{method.name}`"
            yield from _describe(f"{item.name}.{method.name}", method, method.docstring.parsed)


def _shared_part(base: Any) -> list[Any]:
    """Returns a public base's arguments, or all but the summary of one that users never see."""
    if base.name in base.package.exports:
        return [section for section in base.docstring.parsed if section.kind == "parameters"]
    first, *others = base.docstring.parsed
    return [griffe.DocstringSectionText(first.value.partition("\n\n")[2]), *others]


def _describe(name: str, function: Any, sections: list[Any]) -> Iterator[str]:
    """Yields the signature and the docstring's sections. Raises if an argument is not explained."""
    if function is not None:
        parameters = [x for x in function.parameters if x.name not in ("self", "cls")]
        wanted = [x.name for x in parameters if x.name != "kwargs"]
        explained = [x.name for part in sections if part.kind == "parameters" for x in part.value]
        if explained != wanted:
            raise ValueError(f"{function.path} takes {wanted}, but its docstring has {explained}.")
        yield f"```py\n{_signature(name, parameters)}\n```"
    for section in sections:
        if section.kind == "text":
            yield re.sub(r"^>>> .+(\n.+)*", r"```pycon\n\g<0>\n```", section.value, flags=re.M)
        elif section.kind == "parameters":
            yield _table("Argument", [(x.name, x.description) for x in section.value])
        elif section.kind == "returns":
            yield f"**Returns:** {section.value[0].description}"
        elif section.kind == "raises":
            errors = [(str(x.annotation).strip("()"), x.description) for x in section.value]
            yield _table("Raises", errors)
        else:
            raise ValueError(f"The docstring of {name} has a section of an unknown kind.")


def _signature(name: str, parameters: list[Any]) -> str:
    parts = []
    for parameter in parameters:
        if parameter.kind == griffe.ParameterKind.keyword_only and "*" not in parts:
            parts.append("*")
        if parameter.kind == griffe.ParameterKind.var_keyword:
            parts.append(f"**{parameter.name}")
        else:
            default = "" if parameter.default is None else f"={parameter.default}"
            parts.append(parameter.name + default)
    lines = [f"{name}("]
    for part in parts:
        if len(lines[-1]) + len(part) >= _LINE_WIDTH:
            lines.append("    ")
        lines[-1] += f"{part}, "
    return "\n".join(map(str.rstrip, lines)).removesuffix(",") + ")"


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| `{name}` | {' '.join(text.split())} |" for name, text in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines])


def main() -> None:
    for file, page in PAGES.items():
        (FOLDER / file).write_text(render(page), "utf-8")


if __name__ == "__main__":
    main()
