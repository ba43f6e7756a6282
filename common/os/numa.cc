#include "common/os/numa.h"

#include <numa.h>
#include <numaif.h>

#include <fstream>
#include <memory>

namespace weir {
namespace {

using Mask = std::unique_ptr<bitmask, void (*)(bitmask*)>;

Mask no_nodes() { return {::numa_allocate_nodemask(), ::numa_bitmask_free}; }

Mask only(unsigned node) {
  Mask nodes = no_nodes();
  ::numa_bitmask_setbit(nodes.get(), node);
  return nodes;
}

std::vector<unsigned> members_of(const Mask& mask) {
  std::vector<unsigned> members;
  for (unsigned bit = 0; bit < mask->size; ++bit) {
    if (::numa_bitmask_isbitset(mask.get(), bit) != 0) members.push_back(bit);
  }
  return members;
}

// Uses the raw call: containers often forbid it, and libnuma's wrappers would then print a warning.
std::optional<int> policy(const Mask& nodes) {
  int mode = 0;
  if (::get_mempolicy(&mode, nodes->maskp, nodes->size + 1, nullptr, 0) != 0) return {};
  return mode;
}

}  // namespace

std::string full_pci_address(std::string_view device) {
  std::string address(device.substr(0, device.find(',')));
  if (address.starts_with("pci:")) address.erase(0, 4);
  if (address.find(':') == 2) address.insert(0, "0000:");
  for (char& letter : address) letter = static_cast<char>(std::tolower(letter));
  return address;
}

std::optional<unsigned> numa_node_of_device(std::string_view device, const Path& devices) {
  int node = -1;
  if (!(std::ifstream(devices / full_pci_address(device) / "numa_node") >> node) || node < 0)
    return {};
  return node;
}

std::vector<unsigned> cpus_of_numa_node(unsigned node) {
  const Mask cpus(::numa_allocate_cpumask(), ::numa_bitmask_free);
  if (::numa_node_to_cpus(static_cast<int>(node), cpus.get()) != 0) return {};
  return members_of(cpus);
}

void prefer_numa_node(unsigned node) {
  if (policy(no_nodes()) != MPOL_DEFAULT) return;
  const Mask nodes = only(node);
  ::set_mempolicy(MPOL_PREFERRED, nodes->maskp, nodes->size + 1);
}

std::optional<unsigned> preferred_numa_node() {
  const Mask nodes = no_nodes();
  if (policy(nodes) != MPOL_PREFERRED) return {};
  const std::vector<unsigned> members = members_of(nodes);
  if (members.empty()) return {};
  return members.front();
}

void share_numa_preference(Bytes mapping) {
  const auto node = preferred_numa_node();
  if (!node) return;
  const Mask nodes = only(*node);
  ::mbind(mapping.data(), mapping.size(), MPOL_PREFERRED, nodes->maskp, nodes->size + 1, 0);
}

}  // namespace weir
