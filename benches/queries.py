"""What queries cost: `scripts/bench queries`."""

import json
import pathlib
from functools import partial

from fleet import Shape, generate
from measure import answer, costs, faster, in_turns, inventory, median, ours, settle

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


def measure_commands(scratch: pathlib.Path, nodes: int = 3000) -> None:
    plain = fleet(scratch / "plain", nodes, exports=False, asks=False)
    silent = fleet(scratch / "silent", nodes, exports=True, asks=False)
    asking = fleet(scratch / "asking", nodes, exports=True, asks=True)
    settle()
    show = ["show", "node", NODE]
    assert len(json.loads(answer(asking, *show))["peers"]) == CLUSTER

    without, everyone, one = in_turns(
        partial(inventory, plain), partial(inventory, asking), partial(ours, asking, *show)
    )
    costs(f"`inventory`, {nodes:,} nodes that all ask", everyone, without, "no queries")
    costs("one of them, cold", one, without, "`inventory`, no queries")
    own, off = in_turns(partial(ours, silent, *show), partial(ours, plain, *show), rounds=15)
    costs("a node that asks nothing, cold", own, off, "`queries: false`")


def measure_worker(scratch: pathlib.Path, nodes: int = 10_000) -> None:
    from saltext.saltclass import Inventory

    tree = fleet(scratch / "warm", nodes, exports=True, asks=True)
    settle()
    kept = Inventory(tree)
    assert len(kept.node(NODE)["peers"]) == CLUSTER
    warm, cold = in_turns(
        partial(median, partial(kept.node, NODE), 5),
        partial(median, lambda: Inventory(tree).node(NODE), 1),
    )
    faster(f"a node that asks, warm, {nodes:,} nodes", warm, cold, "cold")
