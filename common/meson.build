base = declare_dependency(
  include_directories: root,
  dependencies: fmt,
  link_with: static_library('base', 'base/check.cc', 'base/copy.cc', 'base/rank.cc', 'base/units.cc',
    'base/suggest.cc',
    include_directories: root, dependencies: fmt))

os = declare_dependency(
  dependencies: base,
  link_with: static_library('os',
    'os/disposer.cc', 'os/file_error.cc', 'os/files.cc', 'os/poller.cc', 'os/shared_memory.cc',
    'os/ancestors.cc', 'os/fabric_dir.cc', 'os/unix_socket.cc',
    dependencies: [base, threads]))

if client_only
  subdir_done()
endif

json = dependency('nlohmann_json')
cli11 = dependency('CLI11')

crc_folds = []
if host_machine.cpu_family() == 'x86_64'
  foreach bits, flags : {
    '128': ['-msse4.1'],
    '256': ['-mavx2', '-mvpclmulqdq'],
    '512': ['-mavx512f', '-mavx512vl', '-mvpclmulqdq'],
  }
    crc_folds += static_library('crc' + bits, 'wire/crc_fold.cc',
      include_directories: root, cpp_args: ['-mpclmul'] + flags)
  endforeach
endif

# Static, because the shared libraries load LAPACK: see plan/linear_program.cc.
clp = declare_dependency(dependencies: [
  cpp.find_library('Clp', static: true),
  cpp.find_library('CoinUtils', static: true),
  cpp.find_library('bz2'),
])

# It has no pkg-config file, and exists only for x86-64.
ipsec_mb = cpp.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h',
  required: get_option('ipsec_mb'))
crypto_dependencies = [base, dependency('libcrypto', version: '>= 3.0'), ipsec_mb]
crypto = declare_dependency(
  dependencies: crypto_dependencies,
  link_with: static_library('crypto', 'crypto/gcm.cc', 'crypto/key.cc',
    cpp_args: ipsec_mb.found() ? '-DWEIR_HAS_IPSEC_MB' : [], dependencies: crypto_dependencies))

protocol_dependencies = [
  crypto,
  clp,
  dependency('libhwy', include_type: 'system'),
  dependency('tomlplusplus'),
  dependency('zlib', version: '>= 1.2.12'),
]
data_path = static_library('data_path',
  'aggregate/accumulator.cc', 'aggregate/aggregator.cc', 'aggregate/agreement.cc',
  'aggregate/lane.cc', 'aggregate/parent_edge.cc', 'aggregate/running_vertices.cc',
  'aggregate/slot.cc', 'aggregate/window.cc', 'cores/side_core.cc', 'pool/batched_account.cc',
  'pool/pool.cc', 'seal/gate.cc', 'transport/connection.cc', 'transport/flight.cc',
  'transport/rate_control.cc', 'wire/crc.cc', 'wire/endpoint.cc', 'wire/ethernet.cc',
  'wire/header.cc', 'wire/hello.cc', 'wire/roce.cc', 'wire/route.cc', 'wire/seal.cc',
  cpp_args: hot, dependencies: protocol_dependencies)
protocol = declare_dependency(
  dependencies: protocol_dependencies,
  link_with: static_library('protocol',
    'aggregate/job_table.cc', 'controller/admission.cc', 'controller/controller.cc',
    'controller/deployment.cc', 'controller/job.cc', 'controller/job_report.cc',
    'controller/idleness.cc', 'controller/planning.cc', 'etiquette/neighbours.cc', 'etiquette/segment.cc',
    'etiquette/translator.cc', 'fabric/etiquette_reader.cc', 'fabric/fabric.cc',
    'fabric/format_fabric.cc', 'fabric/link_reader.cc', 'fabric/name_range.cc',
    'fabric/parse_toml.cc', 'fabric/text_faults.cc', 'fabric/node_names.cc',
    'fabric/node_reader.cc', 'fabric/parse_fabric.cc', 'fabric/shape.cc', 'fabric/table_keys.cc',
    'fabric/tenant_reader.cc', 'fabric/toml_section.cc', 'fabric/wiring.cc', 'packet/counters.cc',
    'packet/fault_injector.cc', 'plan/basic.cc', 'plan/board.cc', 'plan/composer.cc',
    'plan/footprint.cc', 'plan/forecast.cc', 'plan/headroom.cc', 'plan/hierarchy.cc',
    'plan/linear_program.cc', 'plan/menu.cc', 'plan/network.cc', 'plan/planner.cc',
    'plan/relaxation.cc', 'plan/reserves.cc', 'plan/search.cc', 'plan/senders.cc', 'plan/shape.cc',
    'plan/sharing.cc', 'plan/staging.cc', 'plan/timing.cc', 'plan/turns.cc', 'plan/variants.cc',
    'plan/windows.cc', 'pool/fair_share.cc', 'pool/limits.cc', 'reduce/kernels.cc',
    'reduce/true_mean.cc',
    'route/graph.cc', 'route/link_monitor.cc', 'route/link_records.cc', 'route/router.cc',
    'route/topology.cc', 'seal/association.cc', 'seal/frame_keys.cc', 'seal/keyring.cc',
    'seal/pairing.cc', 'wire/address.cc', 'wire/arp.cc', 'wire/control.cc', 'wire/pause.cc',
    'wire/signature.cc',
    dependencies: protocol_dependencies, link_with: [data_path, crc_folds]))

# Apart from the rest, because libweir holds no keys and links no cipher.
key_files = declare_dependency(
  dependencies: [protocol, os],
  link_with: static_library('key_files', 'os/key_files.cc', dependencies: [protocol, os]))

# Likewise, so that applications need no libnuma.
numa_dependencies = [os, dependency('numa')]
numa = declare_dependency(
  dependencies: numa_dependencies,
  link_with: static_library('placement', 'os/numa.cc', dependencies: numa_dependencies))

pcap_dependencies = [protocol, os, json, threads]
pcap = declare_dependency(
  dependencies: pcap_dependencies,
  link_with: static_library('pcap',
    'pcap/blocks.cc', 'pcap/capture.cc', 'pcap/description.cc', 'pcap/input.cc', 'pcap/reader.cc',
    'pcap/capture_file.cc', 'pcap/spool.cc',
    dependencies: pcap_dependencies))

metrics_dependencies = [protocol, os, json, dependency('prometheus-cpp-pull')]
metrics = declare_dependency(
  dependencies: metrics_dependencies,
  link_with: static_library('metrics', 'metrics/families.cc', 'metrics/server.cc',
    dependencies: metrics_dependencies))

dpdk_dependencies = [
  numa,
  key_files, pcap, metrics, json, cli11, threads, dependency('libdpdk', include_type: 'system'),
]
dpdk_data_path = static_library('dpdk_data_path',
  'dpdk/dpdk_ports.cc', 'dpdk/mbufs.cc', 'dpdk/packet_loop.cc', 'dpdk/port.cc',
  cpp_args: hot, dependencies: dpdk_dependencies)
dpdk = declare_dependency(
  dependencies: dpdk_dependencies,
  link_with: static_library('dpdk',
    'dpdk/adapter.cc', 'dpdk/capture_control.cc', 'dpdk/daemon.cc', 'dpdk/daemon_main.cc',
    'dpdk/device.cc', 'dpdk/device_spec.cc', 'dpdk/devices.cc', 'dpdk/dpdk_crew.cc', 'dpdk/eal.cc',
    'dpdk/interrupt_gate.cc', 'dpdk/kernel_interface.cc', 'dpdk/link_status.cc',
    'dpdk/negotiation.cc', 'dpdk/node_status.cc', 'dpdk/placement.cc', 'dpdk/pool_status.cc',
    'dpdk/status_server.cc', 'dpdk/steering.cc',
    dependencies: dpdk_dependencies, link_with: dpdk_data_path))
