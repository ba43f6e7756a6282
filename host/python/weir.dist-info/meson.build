# What lets PyTorch find the backend by its name. A wheel gets its own from pyproject.toml.
dist_info_dir = home / 'host/python/weir.dist-info'
configure_file(input: 'METADATA.in', output: 'METADATA', install_dir: dist_info_dir,
  configuration: {'version': meson.project_version()})
copied_files += import('fs').copyfile('entry_points.txt')
install_data('entry_points.txt', install_dir: dist_info_dir)
