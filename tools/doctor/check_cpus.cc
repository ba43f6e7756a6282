// The CPU's instructions, and where the packet cores run.
#include <fmt/format.h>

#include "tools/doctor/checks.h"

namespace weir::doctor {
namespace {

constexpr const char* kBetterCpu =
    "Use a newer CPU. In a virtual machine, pass the host's through, as with QEMU's `-cpu host`.";

std::set<uint64_t> nodes_with_ports(const Patient& patient) {
  std::set<uint64_t> nodes;
  for (const Port* port : patient.ports()) {
    if (const auto node = patient.numa_node_of(*port)) nodes.insert(*node);
  }
  return nodes;
}

// Those that this process may use beside each group of ports, or else anywhere.
std::vector<Cpus> candidates(const Patient& patient) {
  const Reading<Cpus>& allowed = patient.machine.process.cpus;
  std::vector<Cpus> groups;
  for (const uint64_t node : nodes_with_ports(patient)) {
    Cpus near = patient.machine.nodes.at(node).cpus.value.value_or(Cpus{});
    std::erase_if(near, [&](unsigned cpu) { return allowed && !allowed->contains(cpu); });
    groups.push_back(std::move(near));
  }
  if (groups.empty()) groups.push_back(allowed.value.value_or(Cpus{}));
  return groups;
}

// Takes from each group in turn, and from the top, since CPU 0 does the kernel's chores.
Fix choose_cpus(const Patient& patient) {
  std::vector<Cpus> groups = candidates(patient);
  const size_t count = std::max<size_t>(patient.node.cores, groups.size());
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
                      count > patient.node.cores ? ", in place of any `cores`" : "")};
}

Cpus cpus_away_from_ports(const Patient& patient) {
  Cpus away(patient.node.cpus.begin(), patient.node.cpus.end());
  for (const uint64_t node : nodes_with_ports(patient)) {
    for (const unsigned cpu : patient.machine.nodes.at(node).cpus.value.value_or(Cpus{}))
      away.erase(cpu);
  }
  return away;
}

}  // namespace

void check_instructions(const Patient& patient, Section& out) {
  const Reading<Strings>& flags = patient.machine.cpu_flags;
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
  if (!patient.fabric.has_keys())
    return out.ok("aes", "no AES-NI, which only a fabric with keys needs");
  out.warn("aes", "no AES-NI, so sealing frames is far slower", {kBetterCpu});
}

void check_cpus(const Patient& patient, Section& out) {
  const Reading<Cpus>& allowed = patient.machine.process.cpus;
  if (!allowed) return out.unknown("cpus", allowed.problem);
  const std::string may_use = "this process may use " + format_cpus(*allowed);
  const Cpus pinned(patient.node.cpus.begin(), patient.node.cpus.end());
  if (!std::ranges::includes(*allowed, pinned)) {
    out.fail("cpus", fmt::format("`cpu` names {}, but {}", format_cpus(pinned), may_use),
             choose_cpus(patient));
  } else if (patient.node.cores > allowed->size()) {
    out.warn("cpus", fmt::format("`cores` is {}, but {}", patient.node.cores, may_use),
             choose_cpus(patient));
  } else {
    out.ok("cpus", may_use);
  }
}

void check_numa(const Patient& patient, const Port& port, Section& out) {
  if (!port.numa_node) return out.unknown("numa", port.numa_node.problem);
  if (patient.machine.nodes.size() == 1) return out.ok("numa", "the machine has one node");
  const auto node = patient.numa_node_of(port);
  if (!node) return out.unknown("numa", "sysfs does not place the port on one of its nodes");
  const Reading<Cpus>& near = patient.machine.nodes.at(*node).cpus;
  if (!near) return out.unknown("numa", near.problem);
  const std::string place = fmt::format("on node {}, with CPUs {}", *node, format_cpus(*near));
  if (patient.node.name.empty()) return out.ok("numa", place);

  const std::vector<unsigned>& pinned = patient.node.cpus;
  const auto is_near = [&](unsigned cpu) { return near->contains(cpu); };
  const Reading<Cpus>& allowed = patient.machine.process.cpus;
  if (pinned.empty()) {
    if (allowed && std::ranges::all_of(*allowed, is_near)) return out.ok("numa", place);
    return out.warn("numa", place + ", but no `cpu` keeps the cores there", choose_cpus(patient));
  }
  // With ports on several nodes, it is enough that each has a core, and each core a port.
  const Cpus away = std::ranges::any_of(pinned, is_near) ? cpus_away_from_ports(patient)
                                                         : Cpus(pinned.begin(), pinned.end());
  if (away.empty()) return out.ok("numa", place);
  out.warn("numa", fmt::format("{}, but `cpu` names {}", place, format_cpus(away)),
           choose_cpus(patient));
}

}  // namespace weir::doctor
