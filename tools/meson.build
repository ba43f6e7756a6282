cli_sources = files(
  'bench/bench.cc', 'bench/cases.cc', 'bench/collective.cc', 'bench/losses.cc',
  'bench/pattern.cc', 'bench/report.cc', 'bench/runner.cc',
  'cli/main.cc',
  'launcher/commands.cc', 'launcher/local_fabric.cc', 'launcher/options.cc', 'launcher/process.cc',
  'launcher/ranks.cc', 'launcher/supervisor.cc', 'launcher/workspace.cc',
  'status/format_status.cc', 'status/status.cc')
cli_dependencies = [protocol, os, json, cli11]

sim = declare_dependency(
  dependencies: [host_core, switch_core],
  link_with: static_library('sim',
    'sim/application.cc', 'sim/checkers.cc', 'sim/meddler.cc', 'sim/node.cc', 'sim/oracle.cc',
    'sim/simulation.cc', 'sim/task.cc',
    dependencies: [host_core, switch_core], build_by_default: false))

executable('kernel-bench', 'compare/kernel_bench.cc', dependencies: protocol)
