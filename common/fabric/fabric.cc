#include "common/fabric/fabric.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/wire/header.h"
#include "common/wire/plan.h"

namespace weir {
namespace {

// From 198.18.0.0/15, which RFC 2544 sets aside for benchmarks.
constexpr uint32_t kSwitchNetwork = 0xc6120000;
constexpr uint32_t kHostNetwork = 0xc6130000;

// The MAC is locally administered, and ends in the IP address.
Address default_address(uint32_t network, size_t index) {
  const uint32_t ip = network + static_cast<uint32_t>(index) + 1;
  Mac mac{{0x02, 0x57}};
  store_be(&mac.bytes[2], ip);
  return {mac, Ipv4{ip}};
}

template <class T>
const T* find_named(const std::vector<T>& nodes, std::string_view name) {
  const auto node = std::ranges::find(nodes, name, &T::name);
  return node == nodes.end() ? nullptr : &*node;
}

}  // namespace

const Node& Fabric::controller() const {
  if (switches.empty()) return hosts.front();
  return switches.front();
}

std::string Fabric::title_of(const Node& node) const {
  return (find_host(node.name) != nullptr ? "host " : "switch ") + node.name;
}

uint32_t Fabric::pool_slots(const Node& node) const {
  return static_cast<uint32_t>(node.pool_bytes / payload_bytes_for(mtu));
}

uint32_t Fabric::weight_of(std::string_view tenant) const {
  const auto listed = std::ranges::find(tenants, tenant, &Tenant::name);
  return listed == tenants.end() ? 1 : listed->weight;
}

std::optional<TenantId> Fabric::id_of(std::string_view tenant) const {
  if (!has_keys()) return kNoTenant;
  const auto listed = std::ranges::find(tenants, tenant, &Tenant::name);
  if (listed == tenants.end()) return {};
  return static_cast<TenantId>(listed - tenants.begin() + 1);
}

std::optional<uint32_t> Fabric::static_partitions() const {
  if (pools == Pools::kShared) return {};
  if (partitions) return partitions;
  if (tenants.empty()) throw Error("static pools need `partitions`, or a [[tenant]] for each");
  return static_cast<uint32_t>(tenants.size());
}

const Switch* Fabric::find_switch(std::string_view name) const {
  return find_named(switches, name);
}
const Host* Fabric::find_host(std::string_view name) const { return find_named(hosts, name); }

const Node* Fabric::find_node(std::string_view name) const {
  if (const Node* const node = find_switch(name)) return node;
  return find_host(name);
}

std::vector<Attachment> Fabric::attachments(std::string_view node) const {
  std::vector<Attachment> found;
  for (size_t link = 0; link < links.size(); ++link) {
    for (size_t side = 0; side < 2; ++side) {
      if (links[link].ends[side] == node) found.push_back({link, side});
    }
  }
  return found;
}

std::vector<std::string> Fabric::node_names() const {
  std::vector<std::string> names;
  names.reserve(switches.size() + hosts.size());
  for (const Switch& node : switches) names.push_back(node.name);
  for (const Host& node : hosts) names.push_back(node.name);
  return names;
}

Switch& Fabric::add_switch(std::string name) {
  return switches.emplace_back(
      Switch{{std::move(name), default_address(kSwitchNetwork, switches.size()),
              kDefaultSwitchPoolBytes}});
}

Host& Fabric::add_host(std::string name) {
  return hosts.emplace_back(
      Host{{std::move(name), default_address(kHostNetwork, hosts.size()), kDefaultHostPoolBytes}});
}

uint8_t Fabric::most_cores() const {
  uint8_t most = 1;
  for (const Node& node : switches) most = std::max(most, node.cores);
  for (const Node& node : hosts) most = std::max(most, node.cores);
  return most;
}

void Fabric::give_each_core_a_lane() {
  const unsigned cores = most_cores();
  for (Switch& node : switches) {
    const unsigned rounds = std::min((node.lanes + cores - 1) / cores, kMaxSwitchLanes / cores);
    node.lanes = static_cast<uint16_t>(rounds * cores);
  }
}

void Fabric::add_default_links() {
  for (const Host& host : hosts) {
    if (!switches.empty()) {
      links.push_back({.ends = {host.name, controller().name}});
      continue;
    }
    for (const Host* earlier = hosts.data(); earlier != &host; ++earlier) {
      links.push_back({.ends = {host.name, earlier->name}});
    }
  }
}

uint16_t default_window_chunks(uint16_t mtu) {
  return static_cast<uint16_t>(kDefaultWindowBytes / payload_bytes_for(mtu));
}

Fabric star_fabric(unsigned hosts) {
  Fabric fabric;
  fabric.add_switch("s0");
  for (unsigned index = 0; index < hosts; ++index) fabric.add_host(fmt::format("h{}", index));
  fabric.add_default_links();
  return fabric;
}

}  // namespace weir
