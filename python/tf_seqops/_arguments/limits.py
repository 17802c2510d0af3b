"""The limits that Python shares with the kernels. A test compares them with core/limits.h."""

LARGEST_INDEX = 2**31 - 1
"""Frames, classes, beams and steps are numbered in int32."""

LARGEST_BEAM_WIDTH = 2**20

LARGEST_LOSS = 1e8
"""A CTC loss above this counts as infinite, as if the label had no alignment."""

PADDING_CODE = -(2**62)
"""A label that equals `padding_value` reaches the ops as that value plus this code. The sum is
negative, so it is padding, and an error can still name the value."""

NOT_WHOLE = 2**62
"""Where nothing can raise, a float that should be whole and is not becomes this integer. It is too
large for any label or length, so a later check finds it."""

WILDCARD_COST = 0.6931471805599453
"""A wildcard's log-probability is the blank's, or this much below the best class's if that is more.
core/limits.h says why."""

LARGEST_WEIGHT = 1e30
"""The magnitude of a text decoder's weights, at which no score can overflow."""

DISTRIBUTION_SLACK = 0.02
"""A distribution's sum is this close to 1, even if it was made in bfloat16."""

MOST_LETTERS = 2**28
"""The characters of all the texts of one call."""
