# The build folder gets a copy of the package, which `weir run` puts on the ranks' path.
foreach name : ['__init__.py', '_arguments.py', '_collectives.py', '_communicator.py', '_handle.py',
                '_library.py', '_losses.py', '_memory.py', '_request.py', 'py.typed']
  import('fs').copyfile(name)
endforeach

subdir('torch')
