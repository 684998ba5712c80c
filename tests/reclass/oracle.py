"""Reads a JSON list of [folder, dialect], and prints what real reclass gives for each node."""

import json
import pathlib
import sys

import reclass
from reclass.core import Core
from reclass.settings import Settings

import yaml

KAPITAN_DEFAULTS = {"nodes_uri": "targets", "allow_none_override": True}


def open_inventory(root, dialect):
    config = dict(KAPITAN_DEFAULTS) if dialect == "kapitan" else {}
    if (root / "reclass-config.yml").exists():
        config.update(yaml.safe_load((root / "reclass-config.yml").read_text()))
    folders = [str(root / config.get(f"{name}_uri", name)) for name in ["nodes", "classes"]]
    storage = reclass.get_storage("yaml_fs", *folders, config.get("compose_node_name", False))
    # Left alone, the results of queries follow the order of the directory.
    names = sorted(storage.enumerate_nodes())
    storage.enumerate_nodes = lambda: names
    return names, Core(storage, config.get("class_mappings"), Settings(config))


def as_salt_gets_it(core, name, dialect):
    node = core.nodeinfo(name)
    pillar = node["parameters"]
    if dialect == "reclass" and "_reclass_" in pillar:
        # The reclass that Salt masters run has only `full` and `short`.
        del pillar["_reclass_"]["name"]["path"], pillar["_reclass_"]["name"]["parts"]
    own = {key: node[key] for key in ["applications", "classes", "environment"]}
    pillar["__reclass__"] = {"nodename": name, **own}
    return json.dumps(pillar, default=str)


def outcome(action):
    try:
        return {"Ok": action()}
    except Exception as error:
        return {"Err": type(error).__name__}


def nodes(root, dialect):
    names = open_inventory(root, dialect)[0]
    # reclass changes the classes that it has cached, so each node starts afresh.
    return {
        name: outcome(
            lambda it=name: as_salt_gets_it(open_inventory(root, dialect)[1], it, dialect)
        )
        for name in names
    }


def main():
    inventories = [(pathlib.Path(root), dialect) for root, dialect in json.load(sys.stdin)]
    json.dump([outcome(lambda it=it: nodes(*it)) for it in inventories], sys.stdout)


main()
