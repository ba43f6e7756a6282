project('weir', 'cpp', 'c',
  version: '0.2.0.dev0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=gnu++20', 'c_std=c99', 'optimization=3', 'debug=false',
                    'warning_level=2', 'b_lundef=false'])

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-DWEIR_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wconversion', '-Wsign-conversion', '-Wno-missing-field-initializers',
  # GCC 12 raises this one wrongly inside fmt.
  '-Wno-stringop-overflow',
  '-fno-semantic-interposition', '-ffunction-sections',
  # A fused multiply-add would round differently from one CPU to the next.
  '-ffp-contract=off',
  language: 'cpp')
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

# A frame passes some fifty small functions in twenty files, so those files are optimised together
# at link time. They carry machine code too, for an `ar` that lacks GCC's plugin.
# Programs that move no real frames link that code, which is quicker.
hot = []
cold = []
if cpp.get_id() == 'gcc' and get_option('optimization') == '3'
  hot = ['-flto=auto', '-ffat-lto-objects']
  cold = ['-fno-lto']
endif

client_only = get_option('client_only')
root = include_directories('.')
threads = dependency('threads')
fmt = dependency('fmt')
if client_only
  # A wheel cannot count on any library but the system's C and C++ ones.
  fmt = declare_dependency(
    dependencies: fmt.partial_dependency(includes: true), compile_args: '-DFMT_HEADER_ONLY')
endif

# The installed programs and Python package lie in this folder as they do in the build folder.
# `weir run` can put it first on its ranks' search paths and hide nothing else, unlike /usr/bin.
home = get_option('libdir') / 'weir'

subdir('common')
subdir('host')

# The products are defined here, so that they land at the top of the build folder.
libweir = shared_library('weir', libweir_sources, dependencies: shm,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'host/client/exports.map',
  link_depends: 'host/client/exports.map',
  # A wheel cannot hold the links between a library's names.
  kwargs: client_only ? {} : {'soversion': 1, 'version': '1.0.0'},
  install: true)
if client_only
  subdir_done()
endif

subdir('switch')
subdir('host/mpi')
subdir('tools')

if mpi.found()
  shared_library('weir-mpi', libweir_mpi_sources,
    dependencies: libweir_mpi_dependencies, link_with: libweir,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'host/mpi/exports.map',
    link_depends: 'host/mpi/exports.map', install: true, install_rpath: '$ORIGIN')
endif
at_home = {'install': true, 'install_dir': home}
executable('weir-switch', switch_sources, dependencies: switch_dependencies, kwargs: at_home)
executable('weir-agent', agent_sources, dependencies: agent_dependencies, kwargs: at_home)
executable('weir-load', weir_load_sources, dependencies: lab_node_dependencies, kwargs: at_home)
executable('weir', cli_sources, dependencies: cli_dependencies, link_with: libweir,
  link_args: cold, install_rpath: '$ORIGIN', kwargs: at_home)

subdir('packaging')
subdir('tests')
