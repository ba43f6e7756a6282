"""Collectives on NumPy arrays, summed in the network."""

from ._communicator import Communicator, Request
from ._library import Error, Status
from ._memory import empty

__all__ = ["Communicator", "Error", "Request", "Status", "empty"]
