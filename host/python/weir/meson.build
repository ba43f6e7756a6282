# The build folder gets a copy of the package, which `weir run` puts on the ranks' path.
foreach name : ['__init__.py', '_arguments.py', '_collectives.py', '_communicator.py', '_handle.py',
                '_library.py', '_losses.py', '_memory.py', '_request.py', 'py.typed']
  import('fs').copyfile(name)
endforeach

subdir('torch')
subdir('scapy')

# Under /usr/local, Meson's choice is a folder that Debian's Python does not search.
python = import('python').find_installation()
searched = run_command(python, '-c', 'import site; print(site.getsitepackages()[0])',
  check: true).stdout().strip()
is_in_prefix = searched.startswith(get_option('prefix') / 'lib')
install_subdir(meson.current_source_dir(),
  install_dir: is_in_prefix ? searched : python.get_install_dir(),
  exclude_files: ['meson.build', 'torch/meson.build', 'scapy/meson.build'],
  exclude_directories: ['__pycache__', 'torch/__pycache__', 'scapy/__pycache__'])
