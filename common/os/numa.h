// NUMA placement: finds a device's node, and steers allocations there. The only state is the
// calling thread's memory policy, which threads started later inherit.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/os/files.h"

namespace weir {

// The canonical form that the kernel and DPDK use: 0000:3b:00.0 for 3B:00.0.
std::string full_pci_address(std::string_view device);

// `device` is a DPDK devargs string. Empty if the kernel reports no node.
std::optional<unsigned> numa_node_of_device(std::string_view device,
                                            const Path& devices = "/sys/bus/pci/devices");
std::vector<unsigned> cpus_of_numa_node(unsigned node);

// Sets MPOL_PREFERRED for this thread, unless the user has set a policy with numactl.
void prefer_numa_node(unsigned node);
std::optional<unsigned> preferred_numa_node();

// Binds this thread's preferred node to a shared mapping, whichever process faults its pages in.
void share_numa_preference(Bytes mapping);

}  // namespace weir
