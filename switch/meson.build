switch_core = declare_dependency(
  dependencies: protocol,
  link_with: static_library('switch_core',
    'core/switch_core.cc', 'forward/bridge.cc', 'forward/forwarder.cc',
    'queue/egress.cc', 'queue/marking.cc', 'queue/queued_ports.cc', 'queue/shared_buffer.cc',
    cpp_args: hot, dependencies: protocol))

switch_sources = files('daemon/main.cc', 'daemon/planner_thread.cc')
switch_dependencies = [switch_core, dpdk]
