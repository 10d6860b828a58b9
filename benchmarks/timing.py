"""The stopwatch and the result rows that the benchmarks share."""

import time
from collections.abc import Callable
from dataclasses import dataclass


def best_time(
    call: Callable[[], object], *, seconds: float = 1.0, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest time of a call on the `clock`, repeated for about `seconds`. A slower call runs once."""
    times: list[float] = []
    while sum(times) < seconds:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


@dataclass(frozen=True)
class Race:
    """One job timed in gaussleak and in a peer. `goal` is the speed-up aimed for."""

    job: str
    ours: float
    peer: str
    theirs: float
    goal: float | None = None
    note: str = ""

    header = ("Job", "gaussleak", "Peer", "Peer's time", "Speed-up", "Goal", "Note")

    def cells(self) -> tuple[str, ...]:
        ratio = self.theirs / self.ours
        goal = "" if self.goal is None else f"{self.goal:,.3g}" if self.goal < 100 else f"{self.goal:,.0f}"
        missed = " (missed)" if self.goal is not None and ratio < self.goal else ""
        speed_up = f"{float(f'{ratio:.3g}'):,g}"
        times = duration(self.ours), self.peer, duration(self.theirs)
        return self.job, *times, speed_up, goal + missed, self.note


@dataclass(frozen=True)
class Reading:
    """A figure with no peer: a time, a peak of memory, an accuracy."""

    job: str
    value: str
    goal: str = ""

    header = ("Job", "Measured", "Goal")

    def cells(self) -> tuple[str, ...]:
        return self.job, self.value, self.goal
