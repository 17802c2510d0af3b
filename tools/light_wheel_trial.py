"""Runs where only the light wheel is installed. Its argument is the file of real speech."""

import sys
from importlib import metadata
from pathlib import Path

import numpy as np

import seqops


def read_speech(path: Path) -> str:
    if not path.exists():
        return f"no real speech, since there is no {path}"
    data = np.load(path)
    decoder = seqops.TextDecoder(data["vocabulary"].tolist())
    rows = zip(data["logits"], data["logit_length"], strict=True)
    texts = [decoder(logits[:length]).text for logits, length in rows]
    assert texts == data["greedy_text"].tolist(), texts
    return f"{len(texts)} real sentences"


def main() -> None:
    installed = {distribution.name for distribution in metadata.distributions()}
    assert installed == {"numpy", "seqops"}, installed
    # The logits favour "a dab" a little, so the language model has to settle it.
    model = seqops.NGramModel.from_text(["a cab", "a bad cab"])
    cab, dab = np.eye(6, dtype=np.float32)[[[2, 1, 4, 2, 3], [2, 1, 5, 2, 3]]]
    decoder = seqops.TextDecoder(["", *" abcd"], language_model=model)
    assert decoder(9 * np.maximum(cab, 1.1 * dab)).text == "a cab"
    print(f"NumPy {np.__version__} and {read_speech(Path(sys.argv[1]))}")


if __name__ == "__main__":
    main()
