"""The ``aws_kms`` renderer for ordinary SLS files, where Salt has none of its own."""

import importlib.util
from typing import Any

from saltext.saltclass import _host, _worker

__opts__: Any


def __virtual__() -> bool | tuple[bool, str]:
    if importlib.util.find_spec("salt.renderers.aws_kms"):
        return False, "Salt has its own aws_kms renderer"
    return True


def render(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
    """Opens the secrets in ``data``. One that cannot be opened is an error."""
    return _worker.open_stage("aws_kms", data, _host.unwrap(__opts__))
