"""Times our kernels beside PyTorch's, by the clock and by the GPU's own record of each kernel."""

import collections
import functools
import importlib.util
import re
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax

from tools.timing import race

HAS_TORCH = importlib.util.find_spec("torch") is not None

_CALLS = 10

Queue = Callable[[], Any]
"""Queues one call, and returns its results without waiting for them."""


class Times(NamedTuple):
    """Microseconds for a call."""

    method: str
    totals: dict[str, float]
    """Of each contender."""
    kernels: dict[str, float]
    """Of each of ours, if there is a profiler."""

    def ratio(self, one: str, other: str) -> float | None:
        top, bottom = self.totals.get(one), self.totals.get(other)
        return top / bottom if top and bottom else None

    def sum_of(self, kernels: Iterable[str]) -> float | None:
        return sum(self.kernels[name] for name in kernels) if self.kernels else None


def on_gpu() -> bool:
    return bool(jax.default_backend() == "gpu")


def to_torch(array: Any) -> Any:
    """Copies a NumPy array to the device that JAX uses."""
    import torch

    return torch.tensor(array, device="cuda" if on_gpu() else "cpu")


def compare(
    title: str, ours: Queue, peers: dict[str, Queue], traffic: float | None = None, size: int = 0
) -> Times:
    """Prints and returns each contender's time, and the time of each of our kernels.

    Args:
        title: What is timed.
        ours: The call through JAX.
        peers: Calls through PyTorch. A peer that cannot run is reported and left out.
        traffic: The least that our kernels must move, as a part of what the peer "copy" moves.
        size: The bytes of the array that "copy" copies.
    """
    print(f"\n{title}")
    rounds = {"ours": functools.partial(_round, ours, jax.block_until_ready)}
    for name, queue in peers.items():
        rounds[name] = functools.partial(_round, queue, _wait_for_torch)
        try:
            rounds[name]()
        except RuntimeError as error:
            del rounds[name]
            print(f"  {name:22} not timed: {error}")
    clock = {name: seconds * 1e6 / _CALLS for name, seconds in race(rounds, 5, 0.03).items()}
    for name, micros in clock.items():
        print(
            f"  {name:22} {micros:9.1f} by the clock, {micros / clock['ours']:6.2f} times ours",
            flush=True,
        )
    if not HAS_TORCH:
        print("  Without PyTorch there are no peers, and no profiler to time each kernel.")
    if not (HAS_TORCH and on_gpu()):
        return Times("by the clock", clock, {})

    kernels = {name: _kernel_times(one_round) for name, one_round in rounds.items()}
    busy = {name: sum(times.values()) for name, times in kernels.items()}
    assert busy["ours"], "The profiler kept losing some of our kernels."
    for name, micros in busy.items():
        found = f"{micros:9.1f} in its kernels, {micros / busy['ours']:4.2f} times ours"
        print(f"  {name:22} {found if micros else 'The profiler kept losing some kernels.'}")
    for kernel, micros in kernels["ours"].items():
        print(f"    {kernel:20} {micros:9.1f}")
    if traffic and busy.get("copy") and _outgrows_the_cache(size):
        print(f"  {traffic * busy['copy'] / busy['ours']:.0%} of the copy's bandwidth")
    return Times("inside the kernels", busy, kernels["ours"])


def _round(queue: Queue, wait: Callable[[Any], object]) -> None:
    for _ in range(_CALLS - 1):
        queue()
    wait(queue())


def _wait_for_torch(_: Any) -> None:
    import torch

    if on_gpu():
        torch.cuda.synchronize()


def _outgrows_the_cache(size: int) -> bool:
    """The copy of a smaller array says nothing about the bandwidth of memory."""
    import torch

    return bool(size > torch.cuda.get_device_properties(0).L2_cache_size)


def _kernel_times(one_round: Callable[[], None]) -> dict[str, float]:
    """Returns each kernel's microseconds in a call, or nothing if no profile was complete.

    PyTorch's profiler sees JAX's kernels as well as its own.
    """
    from torch import profiler

    for _ in range(3):
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
            # The profiler can lose kernels at either end of its record.
            time.sleep(0.05)
            one_round()
            time.sleep(0.05)
        events = [event for event in profile.events() if event.device_type.name == "CUDA"]
        if times := times_per_call([(e.name, e.time_range.elapsed_us()) for e in events]):
            return times
    return {}


def times_per_call(events: list[tuple[str, float]]) -> dict[str, float]:
    """Sums a round's (signature, time) by kernel. Returns nothing if some are evidently lost."""
    by_name = collections.defaultdict(list)
    for signature, micros in events:
        by_name[short_name(signature)].append(micros)
    if any(len(times) % _CALLS for times in by_name.values()):
        return {}
    return {name: sum(times) / _CALLS for name, times in by_name.items()}


def short_name(signature: str) -> str:
    """Returns "EmitFrames" for "void seqops::(anonymous namespace)::EmitFrames<float>(...)"."""
    match = re.search(r"(\w+)[<(]", signature)
    return match[1] if match else signature
