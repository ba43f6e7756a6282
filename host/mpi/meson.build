# The C bindings alone: MPI's C++ ones were removed from the standard, and need another library.
mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
libweir_mpi_sources = files(
  'communicators.cc', 'entry.cc', 'fortran.cc', 'join.cc', 'reduction.cc', 'tally.cc')
libweir_mpi_dependencies = [
  os, threads, mpi, declare_dependency(compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']),
]
