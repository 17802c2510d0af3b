"""A decoder goes through files, pickles, forks and threads, with no TensorFlow in the process."""

import json
import pickle
import zipfile

import pytest

import seqops
import tf_seqops
from tests.support.runner import run_python
from tests.text.support import doubtful, full_decoder

LOGITS = doubtful("the dog sot on", "the dog sat on")
WITHOUT_TENSORFLOW = """
        import sys
        sys.modules.update(tensorflow=None, keras=None, tf_seqops=None)
        import numpy as np, seqops
"""


@pytest.fixture
def file(tmp_path):
    full_decoder().save(tmp_path / "decoder.zip")
    return tmp_path / "decoder.zip"


def test_a_file_holds_the_whole_decoder_for_either_package(file):
    expected = seqops.TextDecoder(full_decoder())(LOGITS)
    assert expected[0].model_score != 0
    assert seqops.TextDecoder.load(file)(LOGITS) == expected
    assert tf_seqops.TextDecoder.load(file)(LOGITS).scores[0] == expected[0].score
    seqops.TextDecoder(["", "é"], beam_threshold=float("inf")).save(file)
    assert seqops.TextDecoder.load(file).vocabulary == ("", "é")


def test_a_damaged_file_is_refused(file):
    whole = file.read_bytes()
    expected = seqops.TextDecoder.load(file)(LOGITS)
    refused = 0
    for place in range(0, len(whole), 7):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :],
        ):
            file.write_bytes(content)
            try:
                decoder = seqops.TextDecoder.load(file)
            except ValueError:
                refused += 1
            else:  # Only a date or the like has changed.
                assert decoder(LOGITS) == expected
    assert refused > len(whole) / 4


def test_a_file_of_a_later_version_says_so(file):
    settings = json.loads(zipfile.ZipFile(file).read("decoder.json"))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("decoder.json", json.dumps(settings | {"format": 5, "gamma": 1}))
    with pytest.raises(ValueError, match=r"decoder\.zip: .* by a later version"):
        seqops.TextDecoder.load(file)


def test_pickles_forks_and_threads(tmp_path):
    """The pickle's vocabulary and language model were TensorFlow's kinds."""
    decoder = full_decoder(pattern=None).replace(vocabulary=full_decoder().vocabulary)
    stream = seqops.TextDecoder(decoder).stream()
    stream.feed(LOGITS[0, :5])
    (tmp_path / "pickle").write_bytes(pickle.dumps([seqops.TextDecoder(decoder), stream, LOGITS]))
    code = f"""
        import concurrent.futures, multiprocessing, pickle
        decoder, stream, logits = pickle.load(open({str(tmp_path / "pickle")!r}, "rb"))
        assert stream.feed(logits[0, 5:]) == "the dog sat on"
        batch = np.tile(logits, [16, 20, 1])
        expected = decoder(batch)

        def read(_):
            return decoder(batch)

        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(read, range(4)) == [expected] * 4
        with concurrent.futures.ThreadPoolExecutor(8) as threads:
            assert list(threads.map(read, range(32))) == [expected] * 32
    """
    run_python(code=WITHOUT_TENSORFLOW + code, SEQOPS_NUM_THREADS="3")


def test_ctrl_c_stops_each_kind_of_call():
    """Each call would take many minutes, and the alarm ends the process after one."""
    code = """
        import os, signal, threading
        decoder = seqops.TextDecoder(["", " ", *"abcdefghijklmnopqrstuvwxyz"])
        wide = decoder.replace(beam_width=10**4, beam_threshold=float("inf"))
        row = np.random.default_rng(0).standard_normal([10**6, 28], np.float32)
        stream = wide.stream()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(60)
        for call in wide, stream.feed, lambda row: decoder.align("ab " * 10**5, row):
            try:
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                call(row)
            except KeyboardInterrupt:
                print(stream.feed(30 * np.eye(28)[[2, 3]]))
    """
    assert run_python(code=WITHOUT_TENSORFLOW + code).stdout == "ab\nabab\nababab\n"
