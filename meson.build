project('weir', 'cpp', 'c',
  version: '0.1.0',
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
hot = []
if cpp.get_id() == 'gcc' and get_option('optimization') == '3'
  hot = ['-flto=auto', '-ffat-lto-objects']
endif

root = include_directories('.')
fmt = dependency('fmt')
threads = dependency('threads')
json = dependency('nlohmann_json')
cli11 = dependency('CLI11')

subdir('common')
subdir('switch')
subdir('host')
subdir('host/mpi')
subdir('tools')

# Defined here, so that they land at the top of the build folder.
libweir = shared_library('weir', libweir_sources,
  dependencies: libweir_dependencies,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'host/client/exports.map',
  link_depends: 'host/client/exports.map',
  soversion: 1)
if mpi.found()
  shared_library('weir-mpi', libweir_mpi_sources,
    dependencies: libweir_mpi_dependencies, link_with: libweir,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'host/mpi/exports.map',
    link_depends: 'host/mpi/exports.map')
endif
executable('weir-switch', switch_sources, dependencies: switch_dependencies)
executable('weir-agent', agent_sources, dependencies: agent_dependencies)
executable('weir-load', weir_load_sources, dependencies: lab_node_dependencies)
executable('weir', cli_sources, dependencies: cli_dependencies, link_with: libweir)

subdir('tests')
