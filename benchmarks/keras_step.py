"""Times a training step of the digit reader on the back end that KERAS_BACKEND names."""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

import tf_seqops
from tools.timing import race


def main() -> None:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
    from digit_lines import make_lines
    from read_digits import build_reader

    inputs, labels = next(make_lines("train", 32, 32).as_numpy_iterator())

    def step_with(loss: Any, masked: bool = False) -> Callable[[], object]:
        model = build_reader()
        if not masked:  # Keras's loss fails on a mask.
            model = keras.Model(model.inputs, model.layers[-1].input[0])
        model.compile("adam", loss)
        # Keras's loss has 0 as its blank and its padding.
        step = functools.partial(model.train_on_batch, inputs, labels + 1)
        assert np.isfinite(step())
        return step

    steps = {
        "ours": step_with(tf_seqops.losses.CTC(), masked=True),
        "keras": step_with(keras.losses.CTC()),
        "the model alone": step_with(lambda _, logits: keras.ops.mean(logits**2, (1, 2))),
    }
    print(json.dumps(race(steps, rounds=61, turn=0.1)))


if __name__ == "__main__":
    main()
