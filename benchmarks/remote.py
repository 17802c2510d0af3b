"""Times a call in another process: with another TensorFlow, release or number of threads."""

import functools
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from tools import shapes
from tools.timing import SelfTimed, median_seconds


class Remote(SelfTimed):
    """Starts this module as a program, which reads numbers of calls and prints median times."""

    def __init__(
        self,
        *arguments: str,
        python: str | Path = sys.executable,
        package: Path | None = None,
        module: str = "benchmarks.remote",
        library: str = "",
    ) -> None:
        """`package` is a folder of other packages, and `module` any that ends with `serve`.

        `library` is the process's TF_SEQOPS_LIBRARY.
        """
        self._process = subprocess.Popen(
            [python, "-m", module, *arguments],
            cwd=Path(__file__).resolve().parent.parent,
            env=os.environ
            | {"TF_SEQOPS_LIBRARY": library}
            | ({"PYTHONPATH": str(package)} if package else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    @functools.cached_property
    def digest(self) -> str:
        """A summary of the call's results, which the process prints once it is ready."""
        assert self._process.stdout
        return self._process.stdout.readline()

    def median_seconds(self, repeats: int) -> float:
        assert self.digest, "The process has failed."
        assert self._process.stdin
        assert self._process.stdout
        print(repeats, file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def _addons_gather_tree(expected_file: str) -> Callable[[], object]:
    import numpy as np
    import tensorflow as tf
    import tensorflow_addons as tfa

    arguments = [tf.constant(values) for values in shapes.tree_batch(shapes.TREE)]
    traced = tf.function(lambda *a: tfa.seq2seq.gather_tree(*a))
    graph = traced.get_concrete_function(*arguments).graph
    assert any(op.type == "Addons>GatherTree" for op in graph.get_operations()), "The fallback ran."
    np.testing.assert_array_equal(traced(*arguments), np.load(expected_file))
    return functools.partial(traced, *arguments)


def _our_call(name: str, threads: str = "0") -> Callable[[], object]:
    import tensorflow as tf

    import tf_seqops
    from benchmarks.workloads import EVERY_OP

    info = tf_seqops.runtime_info()
    assert info["native"], "The kernels are not built."
    assert info.get("library", "full") == (os.environ["TF_SEQOPS_LIBRARY"] or "full"), info
    tf.config.threading.set_intra_op_parallelism_threads(int(threads))
    return EVERY_OP[name]()


def main(name: str, *others: str) -> None:
    import tensorflow as tf

    call = _addons_gather_tree(*others) if name == "addons" else _our_call(name, *others)
    results = b"".join(result.numpy().tobytes() for result in tf.nest.flatten(call()))
    serve(call, hashlib.sha256(results).hexdigest())


def serve(call: Callable[[], object], digest: str) -> None:
    """Answers a `Remote`."""
    print(digest, flush=True)
    for line in sys.stdin:
        print(median_seconds(call, int(line)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
