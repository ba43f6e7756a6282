"""One rank for recovery.py. It repeats a sum until the job has recovered from a fault, or failed.

Usage: FILE, which exists once the fault has struck. The rank prints "ready RANK PID", and later
"recovered" or "failed" with the time on the monotonic clock, which all processes share.
"""

import os
import sys
import time

import weir

COUNT = 100_000  # enough chunks to use every lane
SUMS_AFTER_FAULT = 3  # a node takes a moment to die, so one or two might still get through


def say(*words: object) -> None:
    """One write, so that the ranks' lines do not mix."""
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


def main() -> None:
    with weir.Communicator(timeout=60) as comm:
        tensor = comm.empty(COUNT, "int32")
        comm.barrier()
        say("ready", comm.rank, os.getpid())
        try:
            for _ in range(SUMS_AFTER_FAULT):
                # The sum carries the news of the fault, so that all ranks stop after the same call.
                tensor[0] = 0
                while not tensor[0]:
                    tensor[0] = os.path.exists(sys.argv[1])
                    comm.allreduce(tensor)
            say("recovered", time.monotonic())
        except weir.Error:
            say("failed", time.monotonic())


if __name__ == "__main__":
    main()
