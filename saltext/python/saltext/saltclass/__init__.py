"""Resolves a fleet's node and class YAML into Salt pillar and top data.

Nothing here imports the native module before it is used. If importing this package failed, Salt
would skip it with a line in its log, and hand every minion an empty pillar.
"""

from ._api import Inventory
from ._error import SaltclassError

__all__ = ["Inventory", "SaltclassError"]
