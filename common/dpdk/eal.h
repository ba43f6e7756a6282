// DPDK's environment, started without root, hugepages or files when every device is virtual.
// One per process, made by the thread that will poll. That thread, and those that it starts later,
// take their memory from the NUMA node of the physical ports.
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
  std::vector<unsigned> cpus;               // of the packet cores; this thread is the first
  std::vector<std::string> user_arguments;  // these take the place of Weir's choices
  size_t cores = 1;
};

class Eal {
 public:
  explicit Eal(const EalOptions& options);
  Eal(const Eal&) = delete;
  Eal& operator=(const Eal&) = delete;

  // It leaves no file, and rte_eal_cleanup would pull memory from under DPDK's running threads.
  ~Eal() = default;

  // Where that packet core should run. The first is there already.
  std::vector<unsigned> cpus_of_core(size_t core) const { return placement_.cpus_of_core(core); }

 private:
  CpuPlacement placement_;
};

// For rings and pools: the node that this thread prefers, or SOCKET_ID_ANY.
int home_socket();

// Throws an Error with the action, the cause and DPDK's latest log lines, if `result` is negative.
// DPDK's log is otherwise silent, since it calls every departing peer an error; WEIR_LOG=dpdk
// shows it.
void check_dpdk(int result, std::string_view action);

}  // namespace weir
