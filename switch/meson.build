# Static, because the shared libraries load LAPACK: see planner/linear_program.cc.
clp = [
  cpp.find_library('Clp', static: true),
  cpp.find_library('CoinUtils', static: true),
  cpp.find_library('bz2'),
]

switch_engine = declare_dependency(dependencies: [protocol, clp], link_with: [
  static_library('planner',
    'planner/candidate_trees.cc', 'planner/linear_program.cc', 'planner/moves.cc',
    'planner/neighbourhood.cc', 'planner/planner.cc', 'planner/relaxation.cc',
    'planner/residual_capacity.cc', 'planner/search.cc', 'planner/search_state.cc',
    dependencies: protocol, kwargs: warm),
  static_library('switch_datapath',
    'datapath/bridge.cc', 'datapath/egress.cc', 'datapath/forwarder.cc', 'datapath/queued_ports.cc',
    'datapath/shared_buffer.cc', 'datapath/switch_engine.cc',
    dependencies: protocol, kwargs: hot)])

switch_sources = files(
  'daemon/main.cc', 'daemon/planner_thread.cc',
)
