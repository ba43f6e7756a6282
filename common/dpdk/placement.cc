#include "common/dpdk/placement.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir {
namespace {

std::vector<unsigned> intersection(std::vector<unsigned> cpus,
                                   const std::vector<unsigned>& others) {
  std::erase_if(cpus, [&](unsigned cpu) { return std::ranges::count(others, cpu) == 0; });
  return cpus;
}

}  // namespace

std::optional<unsigned> home_of(std::span<const unsigned> nodes_of_ports) {
  if (nodes_of_ports.empty()) return {};
  return std::ranges::max(nodes_of_ports, {},
                          [&](unsigned node) { return std::ranges::count(nodes_of_ports, node); });
}

// A dedicated CPU on a remote NUMA node is better than a shared local one.
std::vector<unsigned> CpuPlacement::cpus_of_core(size_t core) const {
  if (core < chosen.size()) return {chosen[core]};
  const std::vector<unsigned> local = intersection(allowed, at_home);
  return local.size() >= cores ? local : allowed;
}

std::string CpuPlacement::warning() const {
  if (!home || at_home.empty()) return {};
  for (size_t core = 0; core < std::max(cores, chosen.size()); ++core) {
    const std::vector<unsigned> cpus = cpus_of_core(core);
    if (intersection(cpus, at_home) == cpus) continue;
    const std::string cause = chosen.empty() ? "this process may use too few CPUs"
                                             : fmt::format("`cpu` {} is not", cpus.front());
    return fmt::format("{} on NUMA node {}, where the port is; for full speed use some of CPUs {}",
                       cause, *home, fmt::join(at_home, ", "));
  }
  return {};
}

}  // namespace weir
