"""This file makes `tests` a package, so that an installed one of that name cannot hide it."""

import gc

# Collections take a third of TensorFlow's import, and conftest.py collects after each test anyway.
gc.set_threshold(100_000)
