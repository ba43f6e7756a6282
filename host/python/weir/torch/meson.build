foreach name : ['__init__.py', '_buckets.py', '_caller.py', '_finisher.py', '_group.py',
                '_hook.py', '_operation.py', '_options.py', '_overlap.py', '_rendezvous.py',
                '_session.py', '_tensors.py', '_uncompiled.py', '_work.py']
  copied_files += import('fs').copyfile(name)
  install_data(name, install_dir: package_dir / 'torch')
endforeach
