#include "common/dpdk/device_spec.h"

#include <algorithm>
#include <bit>

namespace weir {
namespace {

// Switches serve hosts, and the earlier of two switches serves the later.
bool is_client(const Fabric& fabric, const std::string& node, const std::string& peer) {
  const std::vector<std::string> names = fabric.node_names();
  return std::ranges::find(names, node) > std::ranges::find(names, peer);
}

uint8_t cores_of(const Fabric& fabric, const std::string& name) {
  if (const Node* const node = fabric.find_switch(name)) return node->cores;
  const Node* const node = fabric.find_host(name);
  return node != nullptr ? node->cores : 1;
}

// Both ends of a virtual link need the same number. A link's rate and faults need one core's view.
uint16_t queues_for(const Fabric& fabric, const Link& link, size_t side) {
  if (link.model != LinkModel{}) return 1;
  const uint8_t own = cores_of(fabric, link.ends[side]);
  return link.devices[side].empty() ? std::max(own, cores_of(fabric, link.ends[1 - side])) : own;
}

void choose_vdev(const Fabric& fabric, size_t port, DeviceSpec& spec) {
  // A full ring only holds its sender back, and a short one stays in cache.
  spec.ring_frames = default_window_chunks(fabric.mtu);
  if (fabric.vdev == Vdev::kMemif) {
    // Chained frames can corrupt in DPDK 22.11's memif, so each buffer holds a whole one.
    spec.name = fmt::format("net_memif{}", port);
    spec.arguments = fmt::format(
        "role={},socket-abstract=no,bsize={},rsize={}", spec.is_client ? "client" : "server",
        std::bit_ceil(buffer_bytes_for(fabric.mtu)), std::countr_zero(spec.ring_frames));
    spec.socket_argument = "socket";
  } else if (spec.is_client) {
    spec.name = fmt::format("net_virtio_user{}", port);
    spec.arguments = fmt::format("queues={},queue_size={}", spec.queues, spec.ring_frames);
    spec.socket_argument = "path";
  } else {
    spec.name = fmt::format("net_vhost{}", port);
    spec.arguments = fmt::format("queues={}", spec.queues);
    spec.socket_argument = "iface";
  }
}

}  // namespace

bool DeviceSpec::is_virtual() const {
  return name.starts_with("net_") || name.starts_with("eth_") || is_virtio_user();
}

bool DeviceSpec::reads_file() const {
  const std::string all = "," + arguments;
  return name.starts_with("net_pcap") && all.find(",rx_pcap=") != std::string::npos &&
         all.find(",infinite_rx=1") == std::string::npos;
}

bool DeviceSpec::only_writes() const {
  const std::string all = "," + arguments;
  return name.starts_with("net_pcap") && all.find(",rx_") == std::string::npos &&
         all.find(",iface=") == std::string::npos;
}

std::vector<DeviceSpec> device_specs(const Fabric& fabric, const std::string& node,
                                     const FabricDir& dir) {
  std::vector<DeviceSpec> specs;
  for (const auto [index, side] : fabric.attachments(node)) {
    const Link& link = fabric.links[index];
    DeviceSpec spec{.peer = link.ends[1 - side],
                    .queues = queues_for(fabric, link, side),
                    .model = link.model,
                    .fault_seed = fabric.fault_seed({index, side})};
    if (const std::string& device = link.devices[side]; !device.empty()) {
      const size_t comma = device.find(',');
      spec.name = device.substr(0, comma);
      if (comma != std::string::npos) spec.arguments = device.substr(comma + 1);
    } else {
      spec.socket = dir.link_socket(index);
      spec.is_client = is_client(fabric, node, spec.peer);
      choose_vdev(fabric, specs.size(), spec);
    }
    specs.push_back(std::move(spec));
  }
  return specs;
}

size_t buffer_bytes_for(size_t mtu) {
  return std::max<size_t>(round_up(largest_frame(mtu) + 64, 64), 2048);
}

}  // namespace weir
