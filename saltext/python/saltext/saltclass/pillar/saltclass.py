"""Pillar data from a saltclass tree.

.. code-block:: yaml

    ext_pillar:
      - saltclass:
        - path: /srv/saltclass
"""

from typing import Any

from saltext.saltclass import _host, _worker

__opts__: Any
__grains__: Any
__salt__: Any


def ext_pillar(minion_id: str, pillar: dict[Any, Any], *args: Any, **kwargs: Any) -> dict[Any, Any]:
    """The node's pillar. On any error this raises, and Salt then refuses to apply states."""
    host = _host.Host(minion_id, __opts__, __grains__, __salt__)
    return _worker.node_pillar([*args, kwargs], pillar, host)
