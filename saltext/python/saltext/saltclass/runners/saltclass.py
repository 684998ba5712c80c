"""Checks to make before and after switching a master to saltclass."""

import fnmatch
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from saltext.saltclass import (
    SaltclassError,
    _compare,
    _compare_reclass,
    _compare_sls,
    _host,
    _questions,
    _reclass,
    _worker,
)

__opts__: Any

PACKAGE = os.path.dirname(os.path.realpath(_worker.__file__))


def compare(tgt: str = "*", path: str | None = None, reclass: bool | None = None) -> dict[str, Any]:
    """Resolves each node with Salt's own saltclass and with this one, and lists what differs.

    That covers the pillar, and the top data unless the master takes none from saltclass.

    With ``reclass=True``, or if the master has reclass entries and none of saltclass, the other
    side is Python reclass.

    ``tgt`` is a glob of node ids. ``path`` is the tree, by default the configured one. Templates
    see the master's cached grains. No secret is shown. The status is 1 if anything differs.

    A tree with an SLS layer is compared with what the master compiles from its own ``pillar_roots``.

    CLI Example:

    .. code-block:: bash

        salt-run saltclass.compare 'web*'
    """
    opts = _host.unwrap(__opts__)
    paths = _worker.configured_paths(opts)
    if reclass is None:
        reclass = not any(paths.values()) and any(_reclass.entries(opts).values())
    if reclass:
        return _compare_with_reclass(opts, str(tgt), path)
    pillar_path = path or next(
        iter(paths["ext_pillar"] + paths["master_tops"]), _worker.DEFAULT_PATH
    )
    top_path = path or next(iter(paths["master_tops"]), None)
    tree = _worker.resolver(pillar_path, opts)
    node_ids = _matching(tree, pillar_path, str(tgt))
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
    return _verdict(node_ids, different, without_grains)


def _compare_with_reclass(opts: Mapping[str, Any], tgt: str, path: str | None) -> dict[str, Any]:
    comparison = _compare_reclass.Comparison(opts, path)
    node_ids = _matching(comparison.tree, comparison.path, tgt)
    # Nothing in a reclass inventory reads grains.
    found = {it: comparison.differences(_host.TopHost(opts, {"id": it}, None)) for it in node_ids}
    return _verdict(node_ids, {node_id: it for node_id, it in found.items() if it}, [])


def _matching(tree: Any, path: str, tgt: str) -> list[str]:
    node_ids = fnmatch.filter(tree.node_ids()[0], tgt)
    if not node_ids:
        raise SaltclassError(f"no node in {path} matches `{tgt}`", "unknown-node")
    return node_ids


def _verdict(
    node_ids: list[str], different: Mapping[str, Any], without_grains: list[str]
) -> dict[str, Any]:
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
    paths, modules = _worker.configured_paths(opts), _modules(opts, "saltclass")
    report: dict[str, Any] = {}
    problems: list[str] = []
    try:
        entries = _reclass.entries(opts)
        of_reclass = {half: [entry.path for entry in found] for half, found in entries.items()}
    except SaltclassError as error:
        return {"problems": [str(error)], "retcode": 1}
    for half, module in modules.items():
        report[half] = {"module": module, "paths": paths[half]}
        if not paths[half] and not of_reclass[half]:
            problems.append(f"`{half}` in the master's configuration has no saltclass entry")
        elif paths[half] and not _is_ours(module):
            problems.append(f"for `{half}`, Salt loads {module or 'nothing'}, not this package")
    if _point_apart(paths) or _point_apart(of_reclass):
        problems.append("`ext_pillar` and `master_tops` point at different trees")
    report["reclass"] = _who_serves_reclass(opts, of_reclass, any(paths.values()), problems)
    served = entries["ext_pillar"] + entries["master_tops"] if _reclass.is_served(opts) else []
    openers: dict[str, Callable[[Mapping[str, Any]], Any]] = {
        path: functools.partial(_worker.resolver, path)
        for path in paths["ext_pillar"] + paths["master_tops"]
    }
    for entry in served:
        openers.setdefault(entry.path, entry.resolver)
    report["trees"] = {}
    for path, opener in openers.items():
        try:
            report["trees"][path] = _examine(path, opener, opts, problems)
        except SaltclassError as error:
            problems.append(str(error))
    return {**report, "problems": problems, "retcode": int(bool(problems))}


def _is_ours(module: str | None) -> bool:
    return os.path.realpath(module or "").startswith(PACKAGE + os.sep)


def _point_apart(paths: Mapping[str, list[str]]) -> bool:
    trees = {half: {os.path.realpath(path) for path in found} for half, found in paths.items()}
    return all(trees.values()) and not trees["master_tops"] <= trees["ext_pillar"]


def _who_serves_reclass(
    opts: Mapping[str, Any], paths: Mapping[str, list[str]], has_own: bool, problems: list[str]
) -> dict[str, Any]:
    """A master with saltclass entries of its own may well keep Python reclass beside them."""
    is_served = _reclass.is_served(opts)
    report: dict[str, Any] = {_reclass.SWITCH: is_served}
    if not isinstance(opts.get(_reclass.SWITCH, False), bool):
        problems.append(f"`{_reclass.SWITCH}` must be true or false, without quotes")
    if not any(paths.values()):
        return report
    if not is_served and not has_own:
        problems.append(
            f"this package serves the reclass entries only if `{_reclass.SWITCH}: true`"
        )
    for half, module in _modules(opts, "reclass").items():
        report[half] = {"module": module, "paths": paths[half]}
        if is_served and paths[half] and not _is_ours(module):
            problems.append(f"for reclass's `{half}`, Salt loads {module or 'nothing'}")
    return report


def _modules(opts: Mapping[str, Any], name: str) -> dict[str, str | None]:
    """The file of each module that Salt's loader picks."""
    import salt.loader

    loaders = {"ext_pillar": salt.loader.pillars(opts, {}), "master_tops": salt.loader.tops(opts)}
    return {
        half: inspect.getfile(inspect.unwrap(loader[name])) if name in loader else None
        for half, loader in loaders.items()
    }


def _examine(
    path: str,
    opener: Callable[[Mapping[str, Any]], Any],
    opts: Mapping[str, Any],
    problems: list[str],
) -> dict[str, Any]:
    with _worker.failing_closed():
        from saltext.saltclass._native import VERSION

        tree = opener(opts)
        keys = tree.key_report()
        if not keys["readable"]:
            problems.append(f"for {path}, {keys['error']} (harmless without gpg secrets)")
        node_ids, _ = tree.node_ids(pillarenv=_worker.pillarenv(path, opts))
        return {"version": VERSION, "nodes": len(node_ids), "keys": keys}
