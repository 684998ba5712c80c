"""Measures the dialect `reclass` beside Python reclass and ferroclass, all on the same files.

`scripts/bench reclass` starts it. The model is generated, in the layers that salt-formulas models have. Services are configured by
references into one large `_param` map, systems combine services and give defaults, and clusters
combine systems and overwrite those defaults.
"""

import json
import pathlib
import random
import subprocess
from functools import partial
from typing import Any

from fleet import WORDS, to_yaml
from measure import FERROCLASS, REPOSITORY, SALTCLASS, faster, in_turns, process

SERVICES, SYSTEMS, CLUSTERS, ROLES = 120, 240, 6, 12
CLUSTER_FACTS = ["domain", "vip", "repository", "version", "region", "password"]

#: What reclass's command does for `--inventory --output json`, without its search for settings.
RECLASS = """
import json, sys, reclass
from reclass.core import Core
from reclass.settings import Settings
storage = reclass.get_storage("yaml_fs", sys.argv[1] + "/nodes", sys.argv[1] + "/classes", False)
json.dump(Core(storage, None, Settings({})).inventory(), sys.stdout, indent=2)
"""


def generate(root: pathlib.Path, nodes: int) -> None:
    rng = random.Random(1)

    def write(file: str, **parts: Any) -> None:
        path = root / f"{file}.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(to_yaml(parts))

    def fact() -> str:
        return f"${{_param:cluster_{rng.choice(CLUSTER_FACTS)}}}"

    for index in range(SERVICES):
        name = f"svc{index}"
        settings = {
            group: {
                word: rng.choice([fact(), f"{word}.{fact()}", rng.randrange(9999), f"/var/{word}"])
                for word in rng.sample(WORDS, 5)
            }
            for group in rng.sample(WORDS, 3)
        }
        bind = {"address": f"${{_param:{name}_address}}", "port": f"${{_param:{name}_port}}"}
        write(
            f"classes/service/{name}/server",
            applications=[name],
            parameters={
                "_param": {f"{name}_address": "localhost", f"{name}_port": 1000 + index},
                name: {"server": {"enabled": True, "listen_on": bind, **settings}},
                "linux": {"system": {"packages": [name, f"{name}-common"]}},
            },
        )
    for index in range(SYSTEMS):
        services = [f"svc{number}" for number in rng.sample(range(SERVICES), 2)]
        proxy = {
            name: {
                "port": f"${{_param:{name}_port}}",
                "url": f"https://${{_param:{name}_address}}:${{_param:{name}_port}}/",
                "servers": [f"${{_param:control{it}_address}}" for it in range(3)],
            }
            for name in services
        }
        write(
            f"classes/system/group{index % 20}/sys{index}/init",
            classes=[f"service.{name}.server" for name in services],
            parameters={
                "_param": {f"{name}_address": "${_param:cluster_vip}" for name in services},
                "haproxy": {"proxy": {"listen": proxy}},
            },
        )
    for cluster in range(CLUSTERS):
        facts = {f"cluster_{it}": f"{it}-{cluster}" for it in CLUSTER_FACTS}
        facts |= {f"control{it}_address": f"10.{cluster}.0.{it}" for it in range(3)}
        facts |= {f"svc{it}_address": f"10.{cluster}.1.{it}" for it in range(0, SERVICES, 3)}
        hosts = {
            f"host{it}": {"names": [f"host{it}", f"host{it}.${{_param:cluster_domain}}"]}
            for it in range(20)
        }
        write(
            f"classes/cluster/c{cluster}/init",
            parameters={"_param": facts, "linux": {"network": {"host": hosts}}},
        )
        for role in range(ROLES):
            systems = [f"system.group{it % 20}.sys{it}" for it in rng.sample(range(SYSTEMS), 20)]
            write(
                f"classes/cluster/c{cluster}/role{role}",
                classes=[*systems, f"cluster.c{cluster}"],
            )
    for index in range(nodes):
        write(
            f"nodes/node{index:05}",
            classes=[f"cluster.c{rng.randrange(CLUSTERS)}.role{rng.randrange(ROLES)}"],
            parameters={
                "_param": {"single_address": f"10.200.{index // 250}.{index % 250}"},
                "linux": {"system": {"name": f"node{index}", "domain": "${_param:cluster_domain}"}},
            },
        )


def check_agreement(own: list[str], peer: list[str], name: str) -> None:
    ours = json.loads(subprocess.check_output(own))
    theirs = json.loads(subprocess.check_output(peer))["nodes"]
    assert ours.keys() == theirs.keys(), f"{name} has other nodes"
    for node, pillar in ours.items():
        applications = pillar.pop("__reclass__")["applications"]
        # Each program has its own idea of the name's parts.
        del pillar["_reclass_"]
        theirs[node]["parameters"].pop("_reclass_", None)
        assert pillar == theirs[node]["parameters"], f"{name} gives {node} other parameters"
        assert applications == theirs[node]["applications"], f"{name} gives {node} other states"


def measure(root: pathlib.Path, nodes: int = 500) -> None:
    generate(root, nodes)
    tree = str(root)
    own = [str(SALTCLASS), "--path", tree, "--dialect", "reclass", "inventory", "-ojson"]
    reclass = [str(REPOSITORY / ".tools/reclass/bin/python"), "-c", RECLASS, tree]
    ferroclass = [str(FERROCLASS), "--inventory-base-uri", tree, "--output", "json", "--inventory"]
    for name, peer in [("Python reclass", reclass), ("ferroclass", ferroclass)]:
        check_agreement(own, peer, name)
        ours, theirs = in_turns(
            partial(process, *own, runs=5), partial(process, *peer, runs=1), rounds=3
        )
        faster(f"`inventory --dialect reclass`, {nodes:,} nodes", ours, theirs, name)
