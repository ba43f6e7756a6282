"""Weir's frames as Scapy layers. Importing this binds them under Scapy's BTH and Ether.

It needs no libweir. docs/dissector.md shows its use, and docs/protocol.md gives the layouts.
"""

from ._control import *  # noqa: F401, F403
from ._header import *  # noqa: F401, F403
from ._hello import *  # noqa: F401, F403
from ._names import *  # noqa: F401, F403
from ._seal import *  # noqa: F401, F403
