// Hugepages, and leave to lock them. The daemons need no hugetlbfs mount: they run --in-memory.
#include <linux/capability.h>

#include "common/base/bytes.h"
#include "common/base/units.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/shell.h"

namespace weir::doctor {
namespace {

constexpr uint64_t kSmallPageBytes = uint64_t{2} << 20;
constexpr uint64_t kRingFrames = 1024;

// Only a daemon knows its exact need. It cannot start with less than `least`.
struct Need {
  uint64_t least = 0;
  uint64_t ample = 0;
};

Need need_of(const Patient& patient, size_t ports, uint64_t pool_bytes) {
  const uint64_t rings = ports * 2 * kRingFrames * patient.mtu;
  const uint64_t margin = uint64_t{128} << 20;
  return {.least = pool_bytes + rings,
          .ample = round_up(2 * (pool_bytes + rings * patient.node.cores) + margin, margin)};
}

void report_shortage(const char* check, const std::string& state, uint64_t bytes, Need need,
                     const Fix& fix, Section& out) {
  if (bytes < need.least) {
    out.fail(check, fmt::format("{}, but at least {} are needed", state, format_size(need.least)),
             fix);
  } else {
    out.warn(check, fmt::format("{}, and up to {} may be needed", state, format_size(need.ample)),
             fix);
  }
}

void check_hugepages(const Hugepages& pages, Need need, const std::string& where, Section& out) {
  if (!pages.free_bytes) return out.unknown("hugepages", pages.free_bytes.problem);
  const std::string state = fmt::format("{} free{}", format_size(*pages.free_bytes), where);
  if (*pages.free_bytes >= need.ample) return out.ok("hugepages", state);
  const uint64_t more = round_up(need.ample - *pages.free_bytes, kSmallPageBytes) / kSmallPageBytes;
  const Fix fix{"Reserve more, unless a running node holds them. This lasts until a reboot.",
                {write_command(pages.small_pages + more, pages.small_pages_file)}};
  report_shortage("hugepages", state, *pages.free_bytes, need, fix, out);
}

// A port's rings must be on its own node. Returns false if no port's node is known.
bool check_nodes(const Patient& patient, Section& out) {
  std::map<uint64_t, size_t> ports_on;
  for (const Port* port : patient.ports()) {
    if (const auto node = patient.numa_node_of(*port)) ++ports_on[*node];
  }
  for (const auto& [node, ports] : ports_on) {
    const Need need = need_of(patient, ports, patient.node.pool_bytes / ports_on.size());
    check_hugepages(patient.machine.nodes.at(node).hugepages, need,
                    fmt::format(" on NUMA node {}", node), out);
  }
  return !ports_on.empty();
}

void check_limit(const char* check, const char* name, uint64_t bytes, Need need, const Fix& fix,
                 Section& out) {
  const std::string state =
      fmt::format("{} is {}", name, bytes == kUnlimited ? "unlimited" : format_size(bytes));
  if (bytes >= need.ample) return out.ok(check, state);
  report_shortage(check, state, bytes, need, fix, out);
}

void check_memlock(const Process& process, Need need, Section& out) {
  if (!process.capabilities) return out.unknown("memlock", process.capabilities.problem);
  if (!process.lacks(CAP_IPC_LOCK)) return out.ok("memlock", "CAP_IPC_LOCK lifts the limit");
  if (!process.memlock_bytes) return out.unknown("memlock", process.memlock_bytes.problem);
  check_limit("memlock", "locked memory", *process.memlock_bytes, need,
              {"Lift the limit for this shell. A service takes LimitMEMLOCK=infinity, and Docker "
               "--ulimit memlock=-1.",
               {"sudo prlimit --pid $$ --memlock=unlimited"}},
              out);
}

}  // namespace

void check_memory(const Patient& patient, Section& out) {
  const Machine& machine = patient.machine;
  const Need need = need_of(patient, patient.ports().size(), patient.node.pool_bytes);
  const bool is_placed = check_nodes(patient, out);
  const auto is_ok = [](const Finding& f) {
    return f.check != "hugepages" || f.verdict == Verdict::kOk;
  };
  // A node's count includes pages that are promised to others, which only the total leaves out.
  const bool is_short = machine.hugepages.free_bytes && *machine.hugepages.free_bytes < need.least;
  if (!is_placed || (is_short && std::ranges::all_of(out.findings, is_ok)))
    check_hugepages(machine.hugepages, need, "", out);
  if (machine.cgroup_hugepage_bytes != kUnlimited) {
    check_limit("cgroup", "this cgroup's share of hugepages", machine.cgroup_hugepage_bytes, need,
                {"Raise its hugetlb.2MB.max or hugetlb.1GB.max; in Kubernetes, the pod's "
                 "hugepages-2Mi or hugepages-1Gi."},
                out);
  }
  check_memlock(machine.process, need, out);
}

}  // namespace weir::doctor
