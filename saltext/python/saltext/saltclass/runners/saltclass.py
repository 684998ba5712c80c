"""Checks to make before and after switching a master to saltclass."""

import fnmatch
import inspect
import os
from collections.abc import Mapping
from typing import Any

from saltext.saltclass import SaltclassError, _compare, _compare_sls, _host, _questions, _worker

__opts__: Any

PACKAGE = os.path.dirname(os.path.realpath(_worker.__file__))


def compare(tgt: str = "*", path: str | None = None) -> dict[str, Any]:
    """Resolves each node with Salt's own saltclass and with this one, and lists what differs.

    That covers the pillar, and the top data unless the master takes none from saltclass.

    ``tgt`` is a glob of node ids. ``path`` is the tree, by default the configured one. Templates
    see the master's cached grains. No secret is shown. The status is 1 if anything differs.

    A tree with an SLS layer is compared with what the master compiles from its own ``pillar_roots``.

    CLI Example:

    .. code-block:: bash

        salt-run saltclass.compare 'web*'
    """
    opts = _host.unwrap(__opts__)
    paths = _worker.configured_paths(opts)
    pillar_path = path or next(
        iter(paths["ext_pillar"] + paths["master_tops"]), _worker.DEFAULT_PATH
    )
    top_path = path or next(iter(paths["master_tops"]), None)
    tree = _worker.resolver(pillar_path, opts)
    node_ids = fnmatch.filter(tree.node_ids()[0], str(tgt))
    if not node_ids:
        raise SaltclassError(f"no node in {pillar_path} matches `{tgt}`", "unknown-node")
    different, without_grains = {}, []
    for node_id in node_ids:
        grains = _compare.cached_grains(opts, node_id)
        if grains is None:
            without_grains.append(node_id)
        host = _host.TopHost(opts, {"id": node_id}, grains)
        if tree.has_sls_layer():
            found = _compare_sls.compare_pillar(tree, pillar_path, opts, host)
        else:
            found = _compare.compare_pillar(tree, pillar_path, host)
        if top_path:
            found += _compare.compare_top(_worker.resolver(top_path, opts), top_path, host)
        if found:
            different[node_id] = found
    return {
        "compared": len(node_ids),
        "identical": len(node_ids) - len(different),
        "differences": different,
        "without_cached_grains": without_grains,
        "retcode": int(bool(different)),
    }


def explain(minion_id: str, key: str, pillarenv: str | None = None) -> str | dict[str, Any]:
    """Shows which files and lines give a minion the value at a path of its pillar.

    Templates see the master's cached grains, or else the tree's. No secret is opened and no plugin
    runs. With ``--out json`` or ``--out yaml`` the answer is data.

    CLI Example:

    .. code-block:: bash

        salt-run saltclass.explain web1 ntp:servers
    """
    opts = _host.unwrap(__opts__)
    try:
        with _worker.failing_closed():
            tree = _questions.ConfiguredTree(
                {**opts, "pillarenv": pillarenv or opts.get("pillarenv")}
            )
            answer, grains = tree.explain(str(minion_id), str(key))
    except SaltclassError as error:
        return {"error": str(error), "retcode": 1}
    if opts.get("output") in ("json", "yaml"):
        return {**answer["data"], "grains": grains}
    notes = {
        "tree": "\nThe master has no grains for this minion, so the tree's were used.",
        "none": "\nNeither the master nor the tree has grains for this minion.",
    }
    return f"{answer['text']}{notes.get(grains, '')}"


def doctor() -> dict[str, Any]:
    """Says which modules Salt loads, which tree they read, and whether the keys are readable.

    Anything wrong is under ``problems``, and makes the status 1.

    CLI Example:

    .. code-block:: bash

        salt-run saltclass.doctor
    """
    opts = _host.unwrap(__opts__)
    paths, modules = _worker.configured_paths(opts), _modules(opts)
    report: dict[str, Any] = {}
    problems = []
    for half, module in modules.items():
        report[half] = {"module": module, "paths": paths[half]}
        if not paths[half]:
            problems.append(f"`{half}` in the master's configuration has no saltclass entry")
        elif not os.path.realpath(module or "").startswith(PACKAGE + os.sep):
            problems.append(f"for `{half}`, Salt loads {module or 'nothing'}, not this package")
    trees = {half: {os.path.realpath(path) for path in found} for half, found in paths.items()}
    if all(trees.values()) and not trees["master_tops"] <= trees["ext_pillar"]:
        problems.append("`ext_pillar` and `master_tops` point at different trees")
    report["trees"] = {}
    for path in dict.fromkeys(paths["ext_pillar"] + paths["master_tops"]):
        try:
            report["trees"][path] = _examine(path, opts, problems)
        except SaltclassError as error:
            problems.append(str(error))
    return {**report, "problems": problems, "retcode": int(bool(problems))}


def _modules(opts: Mapping[str, Any]) -> dict[str, str | None]:
    """The file of each module that Salt's loader picks."""
    import salt.loader

    loaders = {"ext_pillar": salt.loader.pillars(opts, {}), "master_tops": salt.loader.tops(opts)}
    return {
        half: inspect.getfile(inspect.unwrap(loader["saltclass"]))
        if "saltclass" in loader
        else None
        for half, loader in loaders.items()
    }


def _examine(path: str, opts: Mapping[str, Any], problems: list[str]) -> dict[str, Any]:
    with _worker.failing_closed():
        from saltext.saltclass._native import VERSION

        tree = _worker.resolver(path, opts)
        keys = tree.key_report()
        if not keys["readable"]:
            problems.append(f"for {path}, {keys['error']} (harmless without gpg secrets)")
        node_ids, _ = tree.node_ids(pillarenv=_worker.pillarenv(path, opts))
        return {"version": VERSION, "nodes": len(node_ids), "keys": keys}
