"""Timing two things side by side, and the rows that report it."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np

PATIENCE = 120
"""The most seconds to wait for a command, or for any one answer of the app."""
Item = TypeVar("Item")


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    baseline: str
    ratio: str
    target: str
    holds: bool

    def __str__(self) -> str:
        cells = (self.work, self.ours, self.baseline, self.ratio, self.target, "yes" if self.holds else "NO")
        return f"| {' | '.join(cells)} |"


def say(text: str) -> None:
    """Show progress apart from the table, which goes to standard output."""
    print(f"{time.strftime('%X')} {text}", file=sys.stderr, flush=True)


def tracked(work: str, items: Sequence[Item]) -> Iterator[Item]:
    for number, item in enumerate(items, start=1):
        say(f"{work}: {number} of {len(items)}")
        yield item


def run_python(*arguments: str | Path) -> str:
    """Return what a new process prints."""
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=PATIENCE)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(ours: Callable[[], object], baseline: Callable[[], object], *, rounds: int) -> tuple[float, float]:
    """Their median times. They take turns, so that a busy spell on the machine slows both."""
    times = [(timed(ours), timed(baseline)) for _ in tracked("Round", range(rounds))]
    return median(first for first, _ in times), median(second for _, second in times)


def faster(work: str, ours: float, baseline: float, *, at_least: float) -> Row:
    ratio = baseline / ours
    return Row(
        work, seconds(ours), seconds(baseline), f"{ratio:.3g}× faster", f"{at_least:g}×", ratio >= at_least
    )


def slower(work: str, ours: float, baseline: float, *, at_most: float) -> Row:
    ratio = ours / baseline
    return Row(
        work, seconds(ours), seconds(baseline), f"{ratio:.3g}× the time", f"{at_most:g}×", ratio <= at_most
    )


def within(work: str, times: Sequence[float], *, limit: float) -> Row:
    middle, slow = np.percentile(times, [50, 95])
    measured = seconds(middle) + (f"; 95th percentile {seconds(slow)}" if len(times) > 1 else "")
    return Row(work, measured, "", f"{middle / limit:.2f} of the limit", seconds(limit), middle <= limit)


def flat(work: str, after: int, before: int) -> Row:
    """Memory counts as flat if it grows by no more than a tenth."""
    ratio = after / before
    return Row(work, megabytes(after), megabytes(before), f"{ratio:.2f}× the memory", "1.1×", ratio <= 1.1)


def seconds(time: float) -> str:
    return f"{time:.3g} s" if time < 100 else f"{time:.0f} s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
