"""Weir's frames as Scapy layers. Importing this binds them under Scapy's BTH and Ether.

It needs no libweir. docs/dissector.md shows its use, and docs/protocol.md gives the layouts.
"""

import sys

try:
    import scapy  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"weir.scapy needs Scapy in {sys.executable}: {error}; run `pip install scapy`, or "
        "install Debian's python3-scapy and use /usr/bin/python3"
    ) from None

from ._control import *  # noqa: F401, F403
from ._header import *  # noqa: F401, F403
from ._hello import *  # noqa: F401, F403
from ._names import *  # noqa: F401, F403
from ._seal import *  # noqa: F401, F403
