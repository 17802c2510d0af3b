"""The default scores of hotwords and of unknown words. docs/text.md states both rules."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np

BONUS_UNIT = 2.0**-18
"""The op's tables hold bonuses as whole numbers of these."""

# A model is seldom wrong about a letter that leads by more than this.
_LARGEST_BONUS = 10.0


def hotword_bonus(letters: str, hotwords: int) -> float:
    """Returns the logarithm of how much likelier a hotword is for being among so many.

    About one word in a hundred is taken to be a hotword. Without the list, a word of n letters
    would turn up about once in 10 ** n words. A wide character, as in Chinese, is a syllable, and
    so says as much as three letters.
    """
    size = sum(3 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in letters)
    odds = size * math.log(10) - math.log(100 * hotwords)
    # A short word is common by chance, but should still settle a close doubt.
    return min(max(odds, size / 2), _LARGEST_BONUS)


def unknown_word_costs(words: Sequence[str], log_probs: np.ndarray) -> dict[str, float]:
    """Returns the op's attributes for the words that a model lacks.

    About half of a model's words were seen once, so the median stands for a rare word. That pays
    for the first half of an average word. Each further letter costs what the model's own words do
    for a character, so that it hardly pays to join two words. This cost says "probably no word",
    which holds only as far as the model has seen the language. The share of its commoner half
    measures that, as Good and Turing's estimate does.

    Args:
        words: The model's words, without its markers.
        log_probs: Their log10 probabilities with no context.
    """
    log_probs = log_probs.astype(np.float64)
    shares = 10.0 ** (log_probs - log_probs.max())
    shares /= shares.sum()
    characters = shares @ [len(word) + 1 for word in words]
    coverage = np.sort(shares)[len(shares) // 2 :].sum()
    return {
        "rare_log_prob": float(np.median(log_probs)),
        "free_letters": float(characters / 2),
        "letter_log_prob": float(coverage * (shares @ log_probs) / characters),
    }
