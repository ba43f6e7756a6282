lab_dependencies = [host_core, switch_core, threads]
lab = declare_dependency(
  dependencies: lab_dependencies,
  link_with: static_library('lab',
    'bare_sums.cc', 'lane_set.cc', 'memory_ports.cc', 'played_lane.cc', 'players.cc', 'rig.cc',
    'terms.cc',
    dependencies: lab_dependencies))

lab_node_dependencies = [lab, dpdk]
weir_load_sources = files('sweep.cc', 'weir_load.cc')
