"""Holds the lists of strings that users give to their limits."""

from collections.abc import Iterable

from tf_seqops._arguments.limits import LONGEST_ENTRY, MOST_HOTWORD_LETTERS

# The characters of a whole list, counting one more for each entry.
_MOST_CHARACTERS = {"vocabulary": 2**22, "hotwords": MOST_HOTWORD_LETTERS, "lexicon": 2**25}


def limited(name: str, entries: Iterable[str]) -> list[str]:
    """Reads no further than the limit, so that even an endless list is refused quickly."""
    kept, room = [], _MOST_CHARACTERS[name]
    for entry in entries:
        room -= len(entry) + 1
        if room < 0:
            raise ValueError(f"{name} may have at most {_MOST_CHARACTERS[name]} characters in all.")
        if len(entry) > LONGEST_ENTRY and name != "lexicon":  # Its line may have many words.
            raise ValueError(
                f"{name} has an entry of {len(entry)} characters, but the limit is {LONGEST_ENTRY}."
            )
        kept.append(entry)
    return kept
