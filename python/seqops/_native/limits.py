"""The limits that Python shares with the kernels. A test compares them with core/limits.h."""

LARGEST_INDEX = 2**31 - 1
"""Frames, classes, beams and steps are numbered in int32."""

LARGEST_BEAM_WIDTH = 2**20

LARGEST_LOSS = 1e8
"""A loss above this counts as infinite, as if the label had no alignment."""

IMPOSSIBLE_SCORE = -1e9
"""A transducer's log-probability at or below this stands for `-inf`."""

NEGLIGIBLE_OCCUPANCY = 2.0**-48
"""A transducer's cell has no gradient if a smaller part of the paths' weight goes through it."""

LONGEST_DURATION = 255
"""The frames of a transducer's duration."""

LARGEST_OPTION = 100.0
"""A transducer's `sigma`, `fast_emit` and `delay_penalty`."""

BONUS_UNIT = 2.0**-18
"""A decoder's tables hold the default bonuses as whole numbers of these."""

LONGEST_ENTRY = 2**10
"""The characters of a class, a hotword or a word of a lexicon."""

MOST_HOTWORD_LETTERS = 2**22
"""The characters of a list of hotwords, counting one more for each."""

MARGIN_FOR_OWN_TEXT = 200.0
"""How far behind the best a path may fall while a long row is aligned to the text read from it."""

WILDCARD_COST = 0.6931471805599453
"""A wildcard's log-probability is the blank's, or this much below the best class's if that is more.
core/limits.h says why."""

LARGEST_WEIGHT = 1e30
"""The magnitude of a text decoder's weights, at which no score can overflow."""

DISTRIBUTION_SLACK = 0.02
"""A distribution's sum is this close to 1, even if it was made in bfloat16."""

MOST_LETTERS = 2**28
"""The characters of all the texts of one call."""
