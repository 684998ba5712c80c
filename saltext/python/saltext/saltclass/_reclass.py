"""The ``reclass`` entries of a master's ``ext_pillar`` and ``master_tops``."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _worker
from ._api import logged
from ._error import SaltclassError
from ._host import Host, master_opts

if TYPE_CHECKING:
    from ._native import Resolver

#: The master's option that lets this package answer to ``reclass``.
SWITCH = "saltclass_serves_reclass"
DEFAULT_BASE = "/etc/reclass"


def is_served(opts: Any) -> bool:
    return master_opts(opts).get(SWITCH) is True


class Entry:
    """One entry, with the defaults that Salt's own adapter gives it."""

    def __init__(self, options: Any, default_base: str) -> None:
        if not isinstance(options, Mapping):
            raise SaltclassError(
                "`reclass` in the master's configuration must be a map of options", "bad-setting"
            )
        self.options = {"inventory_base_uri": default_base, **options}
        self.source_path = self.options.pop("reclass_source_path", None)

    @classmethod
    def of_pillar(cls, options: Any, opts: Mapping[str, Any]) -> "Entry":
        roots = opts.get("file_roots", {}).get("base") or [DEFAULT_BASE]
        return cls(options, roots[0])

    @classmethod
    def of_top(cls, opts: Mapping[str, Any]) -> "Entry":
        return cls(opts["master_tops"]["reclass"], DEFAULT_BASE)

    @property
    def path(self) -> str:
        base = self.options["inventory_base_uri"]
        if not isinstance(base, str):
            raise SaltclassError("`inventory_base_uri` must be a string", "bad-setting")
        base = os.path.expanduser(base)
        folders = [str(self.options.get(name)) for name in ("nodes_uri", "classes_uri")]
        # reclass never looks at the base if both folders are named in full.
        if all(map(os.path.isabs, folders)) and not os.path.isdir(base):
            return os.path.dirname(os.path.normpath(folders[0]))
        return base

    def resolver(self, opts: Mapping[str, Any]) -> "Resolver":
        # Under Salt these are the defaults in either dialect.
        options = {"nodes_uri": "nodes", "allow_none_override": False, **self.options}
        del options["inventory_base_uri"]
        dialect = options.pop("dialect", "reclass")
        if dialect not in ("reclass", "kapitan"):
            raise SaltclassError("`dialect` must be `reclass` or `kapitan` here", "bad-setting")
        settings = {"dialect": dialect, "reclass": options, "read_reclass_config": False}
        return _worker.resolver(self.path, opts, settings=settings)


def entries(opts: Mapping[str, Any]) -> dict[str, list[Entry]]:
    """The master's entries, for ``ext_pillar`` and for ``master_tops``."""
    return {
        "ext_pillar": [
            Entry.of_pillar(entry["reclass"], opts)
            for entry in opts.get("ext_pillar") or []
            if isinstance(entry, Mapping) and "reclass" in entry
        ],
        "master_tops": [Entry.of_top(opts)] if "reclass" in (opts.get("master_tops") or {}) else [],
    }


def node_pillar(options: Any, pillar: Mapping[Any, Any], host: Host) -> dict[Any, Any]:
    """Returns the node's pillar. As in reclass, a minion without a node is an error."""
    with _worker.failing_closed():
        entry = Entry.of_pillar(options, host.opts)
        if pillar and entry.options.get("propagate_pillar_data_to_reclass"):
            raise SaltclassError(
                "`propagate_pillar_data_to_reclass` is not supported; remove it, and move what"
                " the inventory needs of the earlier pillar into a class",
                "bad-setting",
            )
        tree, version = entry.resolver(host.opts), _worker.pillarenv(entry.path, host.opts)
        return logged(tree.node(host.minion_id, pillar=pillar, host=host, pillarenv=version))


def node_top(host: Host) -> dict[str, list[str]]:
    """Returns the node's top data. As in reclass, a minion without a node gets none."""
    with _worker.failing_closed(), _worker.skipping_unknown_node():
        entry = Entry.of_top(host.opts)
        tree, version = entry.resolver(host.opts), _worker.pillarenv(entry.path, host.opts)
        rows = logged(tree.top(host.minion_id, host=host, pillarenv=version))
        return {environment: states for environment, _, states in rows}
    return {}
