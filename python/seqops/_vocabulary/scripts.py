"""The scripts that put no spaces between words, as the insides of regular expressions' sets."""

import re
from pathlib import Path

_RANGES = Path(__file__).with_suffix(".inc").read_text("ascii")


def _set_of(group: str) -> str:
    ranges = re.findall(rf"\({group}, (\w+), (\w+)\)", _RANGES)
    return "".join(f"{chr(int(first, 16))}-{chr(int(last, 16))}" for first, last in ranges)


IDEOGRAPHS = _set_of("kIdeographs")
WIDE = IDEOGRAPHS + _set_of("kWideForms")

NO_SPLITS, SPLITS_IDEOGRAPHS, SPLITS_UNSPACED_SCRIPTS = range(3)
"""The values of the ops' attribute `splits`."""
STAND_ALONE = "", IDEOGRAPHS, IDEOGRAPHS + _set_of("kUnspacedLetters")
"""For each of those, the characters that are each a word."""
