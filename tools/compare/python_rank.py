"""One rank that sums NumPy arrays. It takes "weir" or "mpi4py", and then timed_loop.h's cases."""

import sys

from timed_loop import Rank


def time_cases(rank: Rank) -> None:
    for case in sys.argv[2:]:
        rank.time_case(case)


def run_on_weir() -> None:
    import weir

    with weir.Communicator() as comm:
        time_cases(Rank(comm.rank, comm.size, lambda array: comm.allreduce(array)))


def run_on_mpi() -> None:
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    time_cases(Rank(comm.rank, comm.size, lambda array: comm.Allreduce(MPI.IN_PLACE, array)))


if __name__ == "__main__":
    run_on_weir() if sys.argv[1] == "weir" else run_on_mpi()
