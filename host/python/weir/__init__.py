"""Collectives on NumPy arrays, summed in the network."""

from ._communicator import Communicator, find_host
from ._library import Error, Status
from ._losses import Losses
from ._memory import empty
from ._request import Request

__all__ = ["Communicator", "Error", "Losses", "Request", "Status", "empty", "find_host"]
