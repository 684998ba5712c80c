"""Top data from a saltclass tree.

.. code-block:: yaml

    master_tops:
      saltclass:
        path: /srv/saltclass
"""

import logging
from typing import Any

from saltext.saltclass import _host, _worker

log = logging.getLogger(__name__)

__opts__: Any

# Salt matches a state's name as a glob, and then reads it as a URL.
INERT = str.maketrans("*?[]|\n", "x.()/ ")


def top(**kwargs: Any) -> dict[str, list[str]]:
    """``{environment: [states]}``.

    Salt swallows an exception here and runs the highstate without our states. So a failure is
    returned as a state that cannot exist, whose name tells the minion why.
    """
    try:
        host = _host.TopHost(__opts__, kwargs["opts"], kwargs.get("grains"))
        return _worker.node_top(host, kwargs["opts"].get("saltenv"))
    except Exception as error:
        log.error("saltclass: %s", error)
        return {"base": [f"saltclass failed: {error}".translate(INERT)]}
