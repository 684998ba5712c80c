"""The ``saltclass-kapitan`` command: Kapitan, with our backend in place of Python reclass.

Kapitan has no entry points for backends. Ours is registered on import, because Kapitan's workers
import the command's script again but do not call ``main``.
"""

import sys
from typing import Any

try:
    from kapitan import cli
    from kapitan.inventory import AVAILABLE_BACKENDS
except ImportError as error:
    sys.exit(f"saltclass-kapitan needs Kapitan 0.36 in the same Python: {error}")


def load_backend() -> Any:
    from ._kapitan import SaltclassInventory

    return SaltclassInventory


AVAILABLE_BACKENDS["reclass"] = AVAILABLE_BACKENDS["saltclass"] = load_backend


def main() -> int:
    return int(cli.main())
