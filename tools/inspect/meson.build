inspect = declare_dependency(
  dependencies: [key_files, pcap],
  link_with: static_library('inspect', 'command.cc', dependencies: [key_files, pcap]))
