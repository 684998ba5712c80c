"""A roster for ``salt-ssh --roster=saltclass``: each node's entry is a key of its own pillar."""

from collections.abc import Mapping
from typing import Any

from saltext.saltclass import SaltclassError, _host, _questions, _worker

__opts__: Any
__utils__: Any

DEFAULT_KEY = "salt_ssh"


def targets(tgt: Any, tgt_type: str = "glob", **kwargs: Any) -> dict[str, Any]:
    """The nodes that ``tgt`` matches and that have the key ``saltclass_roster_key``."""
    import salt.exceptions

    def matching(entries: Mapping[str, Any]) -> dict[str, Any]:
        return dict(__utils__["roster_matcher.targets"](entries, tgt, tgt_type, "ipv4"))

    opts = _host.master_opts(__opts__)
    key = str(opts.get("saltclass_roster_key", DEFAULT_KEY))
    entries = {}
    try:
        with _worker.failing_closed():
            tree = _questions.ConfiguredTree(opts)
            # Ids are matched first, so that no other node is resolved or has a secret opened.
            for node_id in sorted(matching({it: it for it in tree.node_ids()})):
                value = tree.value(node_id, key)
                if value is not None and value is not False:
                    entries[node_id] = _entry(node_id, key, value)
    except SaltclassError as error:
        # Salt logs some kinds of error and goes on without these targets. This kind stops it.
        raise salt.exceptions.SaltClientError(f"saltclass failed: {error}") from None
    return matching(entries)


def _entry(node_id: str, key: str, value: Any) -> dict[str, Any]:
    entry = {} if value is True else {"host": value} if isinstance(value, str) else value
    if not isinstance(entry, dict):
        message = f"on {node_id}, `{key}` must be a roster entry, a host's name or `true`"
        raise SaltclassError(message, "bad-shape")
    host = entry.get("host", node_id)
    # ssh would read a leading dash as an option.
    if not isinstance(host, str) or host.split() != [host] or host.startswith("-"):
        raise SaltclassError(f"on {node_id}, the host in `{key}` is no host's name", "bad-shape")
    return {**entry, "host": host}
