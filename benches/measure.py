"""Timing, and the rows of the table that every benchmark prints."""

import os
import pathlib
import statistics
import subprocess
import time
from collections.abc import Callable

REPOSITORY = pathlib.Path(__file__).parents[1]
SALTCLASS = REPOSITORY / "target/release/saltclass"
FERROCLASS = REPOSITORY / ".tools/ferroclass/bin/ferroclass"


def median(action: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def in_turns(*measures: Callable[[], float], rounds: int = 5) -> list[float]:
    """Each measure's median. They take turns, since a shared machine's speed drifts."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def process(*command: object, runs: int = 3) -> float:
    arguments = [str(part) for part in command]
    return median(lambda: subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True), runs)


def ours(tree: pathlib.Path, *arguments: object, runs: int = 3) -> float:
    return process(SALTCLASS, "--path", tree, *arguments, runs=runs)


def inventory(tree: pathlib.Path, *arguments: object, runs: int = 3) -> float:
    return ours(tree, "inventory", "--output", "json", *arguments, runs=runs)


def answer(tree: pathlib.Path, *arguments: str) -> bytes:
    """What a command prints as JSON."""
    return subprocess.check_output([SALTCLASS, "--path", tree, "--output", "json", *arguments])


def settle() -> None:
    """Waits until new files are old enough for a worker to cache them."""
    os.sync()
    time.sleep(2.1)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.{int(seconds < 100)}f} s"


def header() -> None:
    print(f"{os.cpu_count()} cores\n\n| Work | saltclass | Beside | Ratio |\n|---|---|---|---|")


def row(work: str, own: float, other: float, name: str, ratio: str) -> None:
    print(f"| {work} | {duration(own)} | {name}: {duration(other)} | {ratio} |", flush=True)


def faster(work: str, own: float, other: float, name: str) -> None:
    row(work, own, other, name, f"{other / own:,.0f} times as fast")


def costs(work: str, own: float, other: float, name: str) -> None:
    row(work, own, other, name, f"{own / other:.1f} times the time")
