// Open MPI's Fortran bindings call PMPI directly, so they need entry points of their own. The
// names are gfortran's, and serve mpif.h, `use mpi` and `use mpi_f08`.
#include <mpi.h>

#ifdef OPEN_MPI

// NOLINTBEGIN(readability-identifier-naming): the Fortran compiler chose these names
extern "C" {

// Fortran's MPI_IN_PLACE and MPI_BOTTOM are the addresses of these. An Open MPI that was built
// without Fortran lacks them.
[[gnu::weak]] extern MPI_Fint mpi_fortran_in_place_;
[[gnu::weak]] extern MPI_Fint mpi_fortran_bottom_;

// `error` is optional in mpi_f08.
void mpi_allreduce_(void* input, void* output, const MPI_Fint* count, const MPI_Fint* type,
                    const MPI_Fint* op, const MPI_Fint* comm, MPI_Fint* error) {
  const auto in_c = [](void* buffer) {
    if (buffer == &mpi_fortran_bottom_) return MPI_BOTTOM;
    return buffer == &mpi_fortran_in_place_ ? MPI_IN_PLACE : buffer;
  };
  const int code = MPI_Allreduce(in_c(input), in_c(output), *count, PMPI_Type_f2c(*type),
                                 PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm));
  if (error != nullptr) *error = code;
}

void mpi_finalize_(MPI_Fint* error) {
  const int code = MPI_Finalize();
  if (error != nullptr) *error = code;
}

[[gnu::alias("mpi_allreduce_")]] decltype(mpi_allreduce_) mpi_allreduce_f08_;
[[gnu::alias("mpi_finalize_")]] decltype(mpi_finalize_) mpi_finalize_f08_;
}
// NOLINTEND(readability-identifier-naming)

#endif
