"""Says why logits may have another number of classes than their vocabulary."""

from collections.abc import Sequence

from seqops._vocabulary.blank import ADDED_BLANK
from seqops._vocabulary.kinds import SPECIAL
from seqops._vocabulary.readers.formats import FORMATS


def explain_count(names: Sequence[str], blank: int, classes: int) -> str:
    """Gives only advice that rests on the names, since a wrong padding fits the count too."""
    listed = list(names)
    if names[blank] == ADDED_BLANK and blank in (0, len(names) - 1):
        del listed[blank]
    advice = [
        f'If they come from {format.file}, use Vocabulary.from_file(path, format="{name}").'
        for name, format in FORMATS.items()
        if format.count_classes(listed) == classes
    ]
    surplus = names[classes:]
    if surplus and blank < classes and all(map(_may_be_added_later, surplus)):
        last = ", ".join(map(repr, surplus[:3]))
        advice.append(f"If the model lacks the last of them ({last}), leave those out.")
    return " ".join(advice) or (
        "Their names do not show where the model's classes differ, and a guess could shift every "
        "id. Take the vocabulary from the model's own tokenizer, or list all of its classes, with "
        "the blank, in the model's order."
    )


def _may_be_added_later(name: str) -> bool:
    return not name.strip() or bool(SPECIAL.fullmatch(name))
