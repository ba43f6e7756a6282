! An MPI program that knows nothing of Weir. BINDINGS is mpi or mpi_f08.
program client
  use BINDINGS
  implicit none
  integer :: rank, error, i, largest
  double precision :: x(5000)
  logical :: any_is_first

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  x = [(i * (rank + 1), i = 1, size(x))]
  error = -1
  call MPI_Allreduce(MPI_IN_PLACE, x, size(x), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_SUCCESS .or. any(x /= [(6 * i, i = 1, size(x))])) error stop "wrong sum"
  call MPI_Allreduce(rank, largest, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
  call MPI_Allreduce(rank == 0, any_is_first, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
  if (largest /= 2 .or. .not. any_is_first) error stop "wrong maximum or truth"
#ifdef OMIT_ERROR
  call MPI_Finalize()
#else
  call MPI_Finalize(error)
#endif
end program
