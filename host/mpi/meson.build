exports = {
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  'link_depends': files('exports.map'),
}

# A plugin for each MPI library. It links none, since it must use the one that the program has.
mpi_plugins = []
foreach name, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  library = dependency(package, required: get_option('mpi').disabled() ? get_option('mpi') : false,
    include_type: 'system')
  if library.found()
    mpi_plugins += shared_module('weir-' + name,
      'chooser.cc', 'communicators.cc', 'entry.cc', 'fortran.cc', 'join.cc', 'operation.cc',
      'progress.cc', 'reduction.cc', 'routing.cc', 'tally.cc',
      name_prefix: '', cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
      dependencies: [os, threads, library.partial_dependency(compile_args: true, includes: true)],
      link_with: libweir, install: true, install_dir: home / 'host/mpi',
      install_rpath: '$ORIGIN/../..', kwargs: warm + exports)
  endif
endforeach
has_mpi = mpi_plugins.length() > 0
assert(has_mpi or not get_option('mpi').enabled(), 'pkg-config finds neither ompi-c nor mpich')
