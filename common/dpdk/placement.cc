#include "common/dpdk/placement.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir {
namespace {

std::vector<unsigned> among(std::vector<unsigned> cpus, const std::vector<unsigned>& others) {
  std::erase_if(cpus, [&](unsigned cpu) { return std::ranges::count(others, cpu) == 0; });
  return cpus;
}

}  // namespace

std::optional<unsigned> home_of(std::span<const unsigned> nodes_of_ports) {
  if (nodes_of_ports.empty()) return {};
  return std::ranges::max(nodes_of_ports, {},
                          [&](unsigned node) { return std::ranges::count(nodes_of_ports, node); });
}

// A far CPU of its own is better for a core than a near one that it shares.
std::vector<unsigned> CpuPlacement::cpus_of_core(size_t core) const {
  if (core < chosen.size()) return {chosen[core]};
  const std::vector<unsigned> near = among(allowed, at_home);
  return near.size() >= cores ? near : allowed;
}

std::string CpuPlacement::warning() const {
  if (!home || at_home.empty()) return {};
  for (size_t core = 0; core < std::max(cores, chosen.size()); ++core) {
    const std::vector<unsigned> cpus = cpus_of_core(core);
    if (among(cpus, at_home) == cpus) continue;
    const std::string cause = chosen.empty() ? "this process may use too few CPUs"
                                             : fmt::format("`cpu` {} is not", cpus.front());
    return fmt::format("{} on NUMA node {}, where the port is; for full speed use some of CPUs {}",
                       cause, *home, fmt::join(at_home, ", "));
  }
  return {};
}

}  // namespace weir
