// The CPU's instructions, and where the packet cores run.
#include <fmt/format.h>

#include "tools/weir/doctor/checks.h"

namespace weir::doctor {
namespace {

constexpr const char* kBetterCpu =
    "Use a newer CPU. In a virtual machine, pass the host's through, as with QEMU's `-cpu host`.";

std::set<uint64_t> nodes_with_ports(const Target& target) {
  std::set<uint64_t> nodes;
  for (const Port* port : target.ports()) {
    if (const auto node = target.numa_node_of(*port)) nodes.insert(*node);
  }
  return nodes;
}

// The CPUs that this process may use, in one group for each NUMA node with a port. If no port's
// node is known, they are all one group.
std::vector<Cpus> candidates(const Target& target) {
  const Reading<Cpus>& allowed = target.machine.process.cpus;
  std::vector<Cpus> groups;
  for (const uint64_t node : nodes_with_ports(target)) {
    Cpus local = target.machine.nodes.at(node).cpus.value.value_or(Cpus{});
    std::erase_if(local, [&](unsigned cpu) { return allowed && !allowed->contains(cpu); });
    groups.push_back(std::move(local));
  }
  if (groups.empty()) groups.push_back(allowed.value.value_or(Cpus{}));
  return groups;
}

// Takes the highest CPU of each group in turn, since CPU 0 does the kernel's housekeeping.
Fix choose_cpus(const Target& target) {
  std::vector<Cpus> groups = candidates(target);
  const size_t count = std::max<size_t>(target.node.cores, groups.size());
  Cpus chosen;
  for (size_t core = 0; core < count; ++core) {
    Cpus& group = groups[core % groups.size()];
    if (group.empty()) {
      return {
          "Lower `cores`, or widen this process's CPU set (taskset, systemd's AllowedCPUs, "
          "Docker's --cpuset-cpus), on the NUMA nodes of any ports."};
    }
    chosen.insert(group.extract(std::prev(group.end())));
  }
  return {fmt::format("Give the node `cpu = [{}]` in the fabric file{}.", fmt::join(chosen, ", "),
                      count > target.node.cores ? ", in place of any `cores`" : "")};
}

Cpus cpus_away_from_ports(const Target& target) {
  Cpus away(target.node.cpus.begin(), target.node.cpus.end());
  for (const uint64_t node : nodes_with_ports(target)) {
    for (const unsigned cpu : target.machine.nodes.at(node).cpus.value.value_or(Cpus{}))
      away.erase(cpu);
  }
  return away;
}

}  // namespace

void check_instructions(const Target& target, Section& out) {
  const Reading<Strings>& flags = target.machine.cpu_flags;
  if (!flags) {
    out.unknown("crc", flags.problem);
    return out.unknown("aes", flags.problem);
  }
  const auto has = [&](const char* flag) { return std::ranges::count(*flags, flag) > 0; };
  if (has("vpclmulqdq") && has("avx2")) {
    out.ok("crc", "VPCLMULQDQ");
  } else {
    out.warn("crc",
             has("pclmulqdq") ? "no VPCLMULQDQ with AVX2, so the ICRC is slower"
                              : "no carry-less multiply, so the ICRC is far slower",
             {kBetterCpu});
  }
  if (has("aes")) return out.ok("aes", has("vaes") ? "AES-NI and VAES" : "AES-NI");
  if (!target.fabric.has_keys())
    return out.ok("aes", "no AES-NI, which only a fabric with keys needs");
  out.warn("aes", "no AES-NI, so sealing frames is far slower", {kBetterCpu});
}

void check_cpus(const Target& target, Section& out) {
  const Reading<Cpus>& allowed = target.machine.process.cpus;
  if (!allowed) return out.unknown("cpus", allowed.problem);
  const std::string may_use = "this process may use " + format_cpus(*allowed);
  const Cpus pinned(target.node.cpus.begin(), target.node.cpus.end());
  if (!std::ranges::includes(*allowed, pinned)) {
    out.fail("cpus", fmt::format("`cpu` names {}, but {}", format_cpus(pinned), may_use),
             choose_cpus(target));
  } else if (target.node.cores > allowed->size()) {
    out.warn("cpus", fmt::format("`cores` is {}, but {}", target.node.cores, may_use),
             choose_cpus(target));
  } else {
    out.ok("cpus", may_use);
  }
}

void check_numa(const Target& target, const Port& port, Section& out) {
  if (!port.numa_node) return out.unknown("numa", port.numa_node.problem);
  if (target.machine.nodes.size() == 1) return out.ok("numa", "the machine has one node");
  const auto node = target.numa_node_of(port);
  if (!node) return out.unknown("numa", "sysfs does not place the port on one of its nodes");
  const Reading<Cpus>& local = target.machine.nodes.at(*node).cpus;
  if (!local) return out.unknown("numa", local.problem);
  const std::string place = fmt::format("on node {}, with CPUs {}", *node, format_cpus(*local));
  if (target.node.name.empty()) return out.ok("numa", place);

  const std::vector<unsigned>& pinned = target.node.cpus;
  const auto is_local = [&](unsigned cpu) { return local->contains(cpu); };
  const Reading<Cpus>& allowed = target.machine.process.cpus;
  if (pinned.empty()) {
    if (allowed && std::ranges::all_of(*allowed, is_local)) return out.ok("numa", place);
    return out.warn("numa", place + ", but no `cpu` keeps the cores there", choose_cpus(target));
  }
  // With ports on several NUMA nodes, each of those needs a core, and each core a local port.
  const Cpus away = std::ranges::any_of(pinned, is_local) ? cpus_away_from_ports(target)
                                                          : Cpus(pinned.begin(), pinned.end());
  if (away.empty()) return out.ok("numa", place);
  out.warn("numa", fmt::format("{}, but `cpu` names {}", place, format_cpus(away)),
           choose_cpus(target));
}

}  // namespace weir::doctor
