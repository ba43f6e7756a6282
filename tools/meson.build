sim = declare_dependency(
  dependencies: [host_core, switch_core],
  link_with: static_library('sim',
    'sim/application.cc', 'sim/checkers.cc', 'sim/meddler.cc', 'sim/node.cc', 'sim/oracle.cc',
    'sim/simulation.cc', 'sim/stream.cc', 'sim/task.cc',
    'sim/background.cc', 'sim/read_fault.cc', 'sim/read_flow.cc', 'sim/read_job.cc',
    'sim/recorder.cc', 'sim/script_scenario.cc', 'sim/sections.cc', 'sim/series.cc',
    'sim/seal_checker.cc', 'sim/summary.cc',
    'sim/machine.cc', 'sim/machine_checker.cc', 'sim/scenario_file.cc',
    dependencies: [host_core, switch_core]))

subdir('inspect')
subdir('dissector')
subdir('doctor')
subdir('lab')

cli_sources = files(
  'bench/bench.cc', 'bench/cases.cc', 'bench/collective.cc', 'bench/losses.cc',
  'bench/pattern.cc', 'bench/report.cc', 'bench/runner.cc',
  'cli/bench_command.cc', 'cli/debug_commands.cc', 'cli/fabric_commands.cc', 'cli/main.cc',
  'launcher/commands.cc', 'launcher/local_fabric.cc', 'launcher/options.cc', 'launcher/process.cc',
'launcher/keygen.cc', 'launcher/keys.cc', 'launcher/ranks.cc', 'launcher/supervisor.cc',
  'launcher/workspace.cc', 'output/quantities.cc',
  'plan_command/command.cc', 'plan_command/dot.cc', 'plan_command/json.cc', 'plan_command/text.cc',
  'sim_command/chart.cc', 'sim_command/command.cc', 'sim_command/html.cc', 'sim_command/json.cc',
  'sim_command/plots.cc', 'sim_command/progress.cc',
  'sim_command/table.cc', 'sim_command/tabulate.cc',
  'replay/command.cc', 'replay/core_replay.cc', 'replay/life.cc', 'replay/replay.cc',
  'replay/report.cc', 'replay/slot_replay.cc',
  'replay/captured_switch.cc', 'replay/judge.cc', 'replay/output.cc',
  'status/capture_command.cc', 'status/format_status.cc', 'status/status.cc', 'status/top.cc',
  'status/top_command.cc')
cli_dependencies = [key_files, json, cli11, sim, pcap, inspect, doctor]

executable('kernel-bench', 'compare/kernel_bench.cc', dependencies: protocol)
executable('core-bench', 'lab/core_bench.cc', dependencies: [lab, os, json, cli11])
executable('bare-switch', 'lab/bare_switch.cc', dependencies: lab_node_dependencies)
