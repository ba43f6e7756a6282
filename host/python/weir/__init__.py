"""Collectives on NumPy arrays, summed in the network."""

import sys

try:
    import numpy  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"weir needs NumPy in {sys.executable}: {error}; run `pip install numpy`, or "
        "install Debian's python3-numpy and use /usr/bin/python3"
    ) from None

from ._communicator import Communicator, find_host
from ._library import Error, Status
from ._losses import Losses
from ._memory import empty
from ._request import Request

__all__ = ["Communicator", "Error", "Losses", "Request", "Status", "empty", "find_host"]
