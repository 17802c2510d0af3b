"""Times one framework's calls for `benchmarks.gpu`.

It compiles them all, prints their results, waits for a line, and then prints their seconds.
"""

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

from benchmarks import interfaces
from benchmarks.jobs import jobs
from tools.timing import race

_INTERFACES: dict[str, Callable[[], interfaces.Interface]] = {
    "graph": functools.partial(interfaces.TensorFlow, jit=False),
    "xla": functools.partial(interfaces.TensorFlow, jit=True),
    "torch": interfaces.Torch,
    "jax": interfaces.Jax,
}
# As in training, the host may start a call while the GPU still works on the one before.
_CALLS = 5


def _round(on: interfaces.Interface, queue: Callable[[], Any]) -> None:
    for _ in range(_CALLS - 1):
        queue()
    on.wait(queue())


def main(name: str, size: str, match: str) -> None:
    on, small = _INTERFACES[name](), size == "small"
    queues: dict[str, dict[str, Callable[[], Any]]] = {}
    totals: dict[str, list[float]] = {}
    for job in (job for job in jobs(small) if match in job.name):
        arrays = job.arrays()
        functions = {"ours": job.ours, "peer": job.peers.get(on.name)}
        queues[job.name] = {x: on.queue(f, arrays, job.dtype) for x, f in functions.items() if f}
        totals[job.name] = [float(queue()[0]) for queue in queues[job.name].values()]
    if isinstance(on, interfaces.TensorFlow):
        from benchmarks.gpu.searches import searches

        for title, queue in searches(on.jit, small).items():
            if match in title:
                queues[title] = {"ours": queue}
                on.wait(queue())
    print(json.dumps(totals), flush=True)
    sys.stdin.readline()
    seconds = {}
    for title, contenders in queues.items():
        rounds = {who: functools.partial(_round, on, queue) for who, queue in contenders.items()}
        seconds[title] = {who: x / _CALLS for who, x in race(rounds, 3, 0.03).items()}
    print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
