"""The ``pass`` renderer for ordinary SLS files, where Salt has none of its own."""

import importlib.util
from typing import Any

from saltext.saltclass import _host, _worker

__opts__: Any


def __virtual__() -> bool | tuple[bool, str]:
    if importlib.util.find_spec("salt.renderers.pass"):
        return False, "Salt has its own pass renderer"
    return True


def render(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
    """Opens the secrets in ``data``. One that cannot be opened is an error."""
    return _worker.open_stage("pass", data, _host.unwrap(__opts__))
