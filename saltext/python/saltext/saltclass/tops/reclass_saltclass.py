"""Top data from a reclass inventory, in place of Python reclass.

.. code-block:: yaml

    saltclass_serves_reclass: true
    master_tops:
      reclass:
        inventory_base_uri: /srv/reclass
"""

from typing import Any

from saltext.saltclass import _host, _reclass, _worker

__opts__: Any

# A file of this name would hide Salt's own adapter even when it declines to load.
__virtualname__ = "reclass"


def __virtual__() -> str | tuple[bool, str]:
    return __virtualname__ if _reclass.is_served(__opts__) else (False, f"{_reclass.SWITCH} is off")


def top(**kwargs: Any) -> dict[str, list[str]]:
    """Returns ``{environment: [applications]}``. A failure becomes a state that cannot exist."""
    try:
        return _reclass.node_top(_host.TopHost(__opts__, kwargs["opts"], kwargs.get("grains")))
    except Exception as error:
        return _worker.failing_top(error)
