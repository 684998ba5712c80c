"""What queries cost, as ratios from one run: `python3 benches/queries.py`.

It needs a release build and, for the warm worker, a Python that has the Salt package:
`scripts/bench queries` sees to both. Each figure is a median, with the tree in the page cache.
"""

import argparse
import json
import os
import pathlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial

from fleet import Shape, generate

RELEASE = pathlib.Path(__file__).parents[1] / "target/release/saltclass"
NODE = "node000001"
#: Each node asks for its own cluster. Longer answers would measure how fast they are printed.
CLUSTER = 10
EXPORTS = """\
exports:
  role: web
  cluster: ${cluster}
  address: ${__saltclass__:nodename}.${site:domain}:${serial}
"""
QUERY = "$[ exports:address if exports:role == web and exports:cluster == self:cluster ]"


def fleet(root: pathlib.Path, nodes: int, *, exports: bool, asks: bool) -> pathlib.Path:
    """The usual fleet, with one more class on every node."""
    generate(root, Shape(nodes=nodes))
    for file in root.glob("nodes/*/*.yml"):
        cluster = int(file.stem.removeprefix("node")) // CLUSTER
        text = file.read_text().replace("classes:\n", "classes:\n  - member\n")
        file.write_text(f"{text}  cluster: {cluster}\n")
    peers = f"pillars:\n  peers: {QUERY if asks else '{}'}\n"
    (root / "classes/member.yml").write_text((EXPORTS if exports else "") + peers)
    (root / "saltclass.yml").write_text(f"queries: {exports}\n")
    return root


def in_turns(*actions: Callable[[], object], rounds: int) -> list[float]:
    """Each action's median time. They take turns, since a shared machine's speed drifts."""

    def once(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    samples = [[once(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def row(work: str, own: float, name: str, other: float, most: float | None = None) -> None:
    target = f"{most} or less{'' if own / other <= most else ', MISSED'}" if most else ""
    beside = f"{name}: {other * 1000:,.1f} ms"
    print(
        f"| {work} | {own * 1000:,.1f} ms | {beside} | {own / other:.2f} | {target} |", flush=True
    )


def commands(scratch: pathlib.Path, command: pathlib.Path, nodes: int, rounds: int) -> None:
    def run(tree: pathlib.Path, *arguments: str, output: int = subprocess.DEVNULL) -> bytes:
        line = [str(command), "--path", str(tree), "--output", "json", *arguments]
        return subprocess.run(line, stdout=output, check=True).stdout

    plain = fleet(scratch / "plain", nodes, exports=False, asks=False)
    silent = fleet(scratch / "silent", nodes, exports=True, asks=False)
    asking = fleet(scratch / "asking", nodes, exports=True, asks=True)
    os.sync()
    show = ["show", "node", NODE]
    assert len(json.loads(run(asking, *show, output=subprocess.PIPE))["peers"]) == CLUSTER

    without, everyone, one = in_turns(
        partial(run, plain, "inventory"),
        partial(run, asking, "inventory"),
        partial(run, asking, *show),
        rounds=rounds,
    )
    row(f"`inventory`, {nodes:,} nodes that all ask", everyone, "no queries", without, 2)
    row("one node that asks, cold", one, "`inventory`", without, 1)
    own, off = in_turns(partial(run, silent, *show), partial(run, plain, *show), rounds=rounds * 5)
    row("one node that asks nothing", own, "`queries: false`", off, 1.1)


def worker(scratch: pathlib.Path, nodes: int, rounds: int) -> None:
    from saltext.saltclass import Inventory

    tree = fleet(scratch / "warm", nodes, exports=True, asks=True)
    os.sync()
    time.sleep(2.1)  # A worker does not cache younger files.
    inventory = Inventory(tree)
    assert len(inventory.node(NODE)["peers"]) == CLUSTER
    warm, cold = in_turns(
        partial(inventory.node, NODE), lambda: Inventory(tree).node(NODE), rounds=rounds
    )
    row(f"one node that asks, warm, {nodes:,} nodes", warm, "cold", cold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=pathlib.Path, default=RELEASE)
    parser.add_argument("--nodes", type=int, default=3000)
    parser.add_argument("--warm-nodes", type=int, default=10_000, help="0 leaves that part out")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores\n\n| Work | Time | Beside | Ratio | Target |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as scratch:
        commands(pathlib.Path(scratch), options.command, options.nodes, options.rounds)
        if options.warm_nodes:
            worker(pathlib.Path(scratch), options.warm_nodes, options.rounds)


if __name__ == "__main__":
    main()
