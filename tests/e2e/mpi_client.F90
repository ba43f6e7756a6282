! An MPI program that knows nothing of Weir. BINDINGS is mpi or mpi_f08.
program client
  use BINDINGS
  implicit none
  integer :: rank, error, i, largest
  double precision :: x(5000)
  logical :: any_is_first
  integer :: three(3), results(4)
#ifdef OMIT_ERROR
  type(MPI_Comm) :: copy
  type(MPI_Request) :: request
#else
  integer :: copy, request
#endif

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  x = [(i * (rank + 1), i = 1, size(x))]
  error = -1
  call MPI_Allreduce(MPI_IN_PLACE, x, size(x), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= MPI_SUCCESS .or. any(x /= [(6 * i, i = 1, size(x))])) error stop "wrong sum"
  call MPI_Allreduce(rank, largest, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
  call MPI_Allreduce(rank == 0, any_is_first, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
  if (largest /= 2 .or. .not. any_is_first) error stop "wrong maximum or truth"
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Iallreduce(rank, results(1), 1, MPI_INTEGER, MPI_SUM, copy, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Allgather(rank, 1, MPI_INTEGER, three, 1, MPI_INTEGER, copy, error)
  call MPI_Reduce(rank, results(2), 1, MPI_INTEGER, MPI_MAX, 1, copy, error)
  call MPI_Bcast(results(2), 1, MPI_INTEGER, 1, copy, error)
  call MPI_Reduce_scatter(three, results(3), [1, 1, 1], MPI_INTEGER, MPI_SUM, copy, error)
  call MPI_Reduce_scatter_block(three, results(4), 1, MPI_INTEGER, MPI_MAX, copy, error)
  if (any(results /= [3, 2, 3 * rank, rank])) error stop "wrong result of another call"
#ifdef OMIT_ERROR
  call MPI_Finalize()
#else
  call MPI_Finalize(error)
#endif
end program
