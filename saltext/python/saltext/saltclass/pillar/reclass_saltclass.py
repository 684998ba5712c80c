"""Pillar data from a reclass inventory, in place of Python reclass.

.. code-block:: yaml

    saltclass_serves_reclass: true
    ext_pillar:
      - reclass:
          inventory_base_uri: /srv/reclass
"""

from typing import Any

from saltext.saltclass import _host, _reclass

__opts__: Any
__grains__: Any
__salt__: Any

# A file of this name would hide Salt's own adapter even when it declines to load.
__virtualname__ = "reclass"


def __virtual__() -> str | tuple[bool, str]:
    return __virtualname__ if _reclass.is_served(__opts__) else (False, f"{_reclass.SWITCH} is off")


def ext_pillar(minion_id: str, pillar: dict[Any, Any], *args: Any, **kwargs: Any) -> dict[Any, Any]:
    """The node's pillar. On any error this raises, and Salt then refuses to apply states."""
    host = _host.Host(minion_id, __opts__, __grains__, __salt__)
    return _reclass.node_pillar(args or kwargs, pillar, host)
