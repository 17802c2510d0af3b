import contextlib
import doctest
import json
import re
import runpy
import sys
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl import flags
from absl.testing import flagsaver

import seqops
import tf_seqops
from tests.frameworks.support import import_jax, import_torch
from tests.support.runner import ROOT, run_python
from tests.text.support import LETTERS, SENTENCES, doubtful, frames_of

ALIGN = ROOT / "examples" / "draw_alignment.py"
PNG = b"\x89PNG"


def run_example(script, *options):
    """Runs it in this process, and then forgets its flags, whose names other examples share."""
    with flagsaver.flagsaver(), mock.patch.object(sys, "path", [str(script.parent), *sys.path]):
        main = runpy.run_path(str(script))["main"]
        main(flags.FLAGS(["", *options]))


@pytest.mark.slow
@pytest.mark.exhaustive_for(jit=[True])
@pytest.mark.parametrize("jit", [False, True], ids=["default", "xla"])
def test_the_digit_reader_learns_to_read(jit, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("sklearn")
    options = *["--jit_compile"] * jit, f"--output={tmp_path}"
    process = run_python(ROOT / "examples" / "read_digits.py", *options)
    assert float(re.search(r"unseen images: ([\d.]+)%", process.stdout)[1]) < 5
    assert (tmp_path / "digit_lines.png").read_bytes().startswith(PNG)

    picture = tmp_path / "alignment.png"
    process = run_python(ALIGN, f"--model={tmp_path / 'digit_reader.keras'}", f"--output={picture}")
    middles = [(int(a) + int(b)) / 2 for a, b in re.findall(r"\t(\d+)\t(\d+)", process.stdout)]
    # Each digit is 8 to 11 columns wide.
    assert len(middles) > 3
    assert all(8 * i <= middle <= 11 * (i + 1) for i, middle in enumerate(middles))
    assert picture.read_bytes().startswith(PNG)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ([1, 5, 3], ["--text=ab", "--vocabulary=_ab"], None),
        ([5, 3], ["--labels=1,2"], None),
        ([5, 3], ["--text=ac", "--vocabulary=_ab"], "lacks ..c"),
        ([5, 3], ["--text=ab", "--vocabulary=ab"], "vocabulary of 3 characters"),
        ([5, 3], ["--labels=1,0"], "position 1 is 0"),
        ([5, 3], ["--labels=1,1,1,1"], "No path spells"),
        ([15], ["--labels=1"], "must have shape"),
        (None, ["--labels=1"], "Cannot align .*logits.npy"),
    ],
)
def test_aligning_a_file_of_logits(shape, options, message, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    file, picture = tmp_path / "logits.npy", tmp_path / "alignment.png"
    file.write_text("0.1,0.2,0.7")
    if shape:
        np.save(file, 5 * np.eye(3)[[0, 1, 1, 0, 2]].reshape(shape))
    with pytest.raises(SystemExit, match=message) if message else contextlib.nullcontext():
        run_example(ALIGN, f"--logits={file}", f"--output={picture}", *options)
    assert picture.exists() == (message is None)
    assert message or re.match(r"[a1]\t1\t3\n[b2]\t4\t5\n", capsys.readouterr().out)


@pytest.mark.slow
def test_a_language_model_halves_the_text_readers_errors(tmp_path):
    pytest.importorskip("matplotlib")
    process = run_python(ROOT / "examples" / "read_text.py", f"--output={tmp_path}")
    without, with_it = map(float, re.findall(r"Word errors .*: ([\d.]+)%", process.stdout))
    assert with_it < without / 2 < 25
    assert (tmp_path / "text_lines.png").read_bytes().startswith(PNG)


class TestSubtitles:
    @pytest.fixture
    def subtitles(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        vocabulary = ["<pad>", "|", *map(str.upper, LETTERS[2:])]
        (tmp_path / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(vocabulary)}))
        first = doubtful("_the cot", "_the cat")[0]
        np.save("talk.npy", np.concatenate([first, frames_of(" " + "_" * 41 + "a dog ran")]))

        def run(*options, output="talk.srt"):
            files = "--logits=talk.npy", "--vocabulary=vocab.json", f"--output={output}"
            run_example(ROOT / "examples" / "subtitles.py", *files, *options)
            return (tmp_path / output).read_text("utf-8")

        return run

    def test_a_pause_ends_a_cue(self, subtitles):
        assert subtitles() == (
            "1\n00:00:00,020 --> 00:00:00,720\nTHE COT\n\n"
            "2\n00:00:01,000 --> 00:00:01,700\nA DOG RAN\n"
        )
        assert "\n00:00:00,010 --> 00:00:00,710\nTHE COT A DOG RAN\n" in subtitles("--frame_ms=10")

    def test_a_language_model_and_hotwords_in_another_case(self, subtitles):
        tf_seqops.NGramModel.from_text(SENTENCES).to_arpa("model.arpa.gz")
        assert "THE CAT" in subtitles("--language_model=model.arpa.gz")
        assert "THE CAT" in subtitles("--hotwords=Kate,Cat")

    def test_a_transcript_keeps_its_spelling(self, subtitles, tmp_path):
        (tmp_path / "said.txt").write_bytes("\ufeff“The <cat>,”\r\n\r\n* ran.\r\n".encode())
        assert subtitles("--transcript=said.txt", output="talk.vtt") == (
            "WEBVTT\n\n1\n00:00:00.020 --> 00:00:00.720\n“The &lt;cat&gt;,”\n\n"
            "2\n00:00:01.120 --> 00:00:01.820\nran.\n"
        )

    def test_a_cue_has_two_short_lines_at_most(self, subtitles):
        np.save("talk.npy", frames_of("the dog ran " * 20))
        cues = [block.splitlines()[2:] for block in subtitles().split("\n\n")]
        assert " ".join(line for cue in cues for line in cue).split() == ["THE", "DOG", "RAN"] * 20
        assert max(map(len, cues)) == 2
        assert 35 < max(len(line) for cue in cues for line in cue) <= 42

    @pytest.mark.parametrize(
        ("option", "content", "message"),
        [
            ("vocabulary", '{"a": 0,', "file is not JSON"),
            ("vocabulary", '["", "|", "a"]', "the vocabulary has 3 strings"),
            ("transcript", "the dog ran " * 20, "too few frames for the transcript"),
            ("language_model", "the dog ran", "line 1"),
            ("output", "", "must end in .srt or .vtt"),
        ],
    )
    def test_a_wrong_file(self, subtitles, tmp_path, option, content, message):
        (tmp_path / "file").write_text(content)
        with pytest.raises(SystemExit, match=message):
            subtitles(f"--{option}=file")


@pytest.mark.slow
def test_the_encoder_and_decoder_learn_to_sort():
    process = run_python(ROOT / "examples" / "sort_letters.py", "--letters=10", "--steps=400")
    assert float(re.search(r"without a fault: ([\d.]+)%", process.stdout)[1]) > 95


@pytest.mark.slow
def test_the_transducer_learns_to_read_streams():
    pytest.importorskip("sklearn")
    process = run_python(ROOT / "examples" / "stream_digits.py")
    assert float(re.search(r"unseen images: ([\d.]+)%", process.stdout)[1]) < 3
    lines = [line.replace(":", "").split() for line in process.stdout.splitlines()[-3:]]
    assert [words[-1] for words in lines] == [words[0] for words in lines]
    assert max(len(set(words)) for words in lines) > 2  # The captions grow.


def test_docstrings():
    names = {"keras": keras, "np": np, "seqops": seqops, "tf": tf, "tf_seqops": tf_seqops}
    modules = (
        seqops,
        tf_seqops,
        tf_seqops.compat,
        tf_seqops.layers,
        tf_seqops.losses,
        tf_seqops.metrics,
        tf_seqops.models,
    )
    runner = doctest.DocTestRunner()
    for module in modules:
        for name in module.__all__:
            for test in doctest.DocTestFinder(recurse=False).find(
                getattr(module, name), name, globs=dict(names)
            ):
                runner.run(test)
    assert runner.tries > 20
    assert runner.failures == 0


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if "```python" in page.read_text()]


SLOW_PAGES = "hugging_face.md", "serving.md", "transducer.md", "word_pieces.md"
NEW_PROCESS = "# A new process.\n"


@pytest.mark.parametrize(
    "page",
    [pytest.param(x, id=x.name, marks=[pytest.mark.slow] * (x.name in SLOW_PAGES)) for x in PAGES],
)
def test_the_samples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    if "import transformers" in page.read_text("utf-8"):
        pytest.importorskip("transformers")
    for name, require in ("torch", import_torch), ("jax", import_jax):
        if f"import seqops.{name}" in page.read_text("utf-8"):
            require()
    monkeypatch.chdir(tmp_path)
    samples = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    names, (here, *elsewhere) = {}, "\n".join(samples).split(NEW_PROCESS)
    exec(here, names)
    assert "tf_seqops" in names or "seqops" in names
    for code in elsewhere:
        start = f"import os, sys; os.chdir({str(tmp_path)!r})\n"
        if "import tf_seqops" not in code:
            start += "sys.modules['tf_seqops'] = None\n"
        run_python(code=start + code, no_proxy="*")


@pytest.mark.slow
def test_the_readme_prints_the_text_that_it_shows(capsys):
    sample = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    keras.utils.set_random_seed(0)
    exec(sample, {})
    assert capsys.readouterr().out == sample.rpartition("  # ")[2]
