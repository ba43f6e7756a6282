cli_sources = files(
  'bench/bench.cc', 'bench/pattern.cc', 'bench/report.cc',
  'cli/main.cc',
  'launcher/commands.cc', 'launcher/local_fabric.cc', 'launcher/options.cc', 'launcher/process.cc',
  'launcher/ranks.cc', 'launcher/supervisor.cc', 'launcher/workspace.cc',
  'status/format_status.cc', 'status/status.cc')
cli_dependencies = [protocol, os, json, cli11]
