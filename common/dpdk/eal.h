// DPDK's EAL. If every device is virtual, it starts without root, hugepages or files. There is one
// per process, constructed on the main core. That thread, and any that it starts later, prefer
// memory on the NUMA node of the physical ports.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/dpdk/placement.h"

namespace weir {

struct EalOptions {
  size_t memory_bytes = 0;
  std::vector<std::string> physical_devices;
  std::vector<unsigned> cpus;               // of the packet cores, the main core's first
  std::vector<std::string> user_arguments;  // these override Weir's defaults
  size_t cores = 1;
};

class Eal {
 public:
  explicit Eal(const EalOptions& options);
  Eal(const Eal&) = delete;
  Eal& operator=(const Eal&) = delete;

  // No rte_eal_cleanup: it would unmap memory under DPDK's running threads, and no file is left.
  ~Eal() = default;

  // The CPUs on which a packet core should run. The main core is there already.
  std::vector<unsigned> cpus_of_core(size_t core) const { return placement_.cpus_of_core(core); }

 private:
  CpuPlacement placement_;
};

// The NUMA node that this thread prefers, as a DPDK socket id, or SOCKET_ID_ANY.
int preferred_socket();

// If `result` is negative, throws an Error with the action, the cause and DPDK's latest log lines.
// DPDK's log is otherwise hidden, since it reports every departing peer as an error. WEIR_LOG=dpdk
// shows it.
void check_dpdk(int result, std::string_view action);

}  // namespace weir
