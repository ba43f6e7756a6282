// NUMA nodes: which one a device is on, and how a thread and its memory come to be there.
// The calling thread's memory policy is the only state, and later threads inherit it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/os/files.h"

namespace weir {

// As the kernel and DPDK write it: 0000:3b:00.0 for 3B:00.0.
std::string full_pci_address(std::string_view device);

// `device` is as DPDK names it, with any arguments. Empty if the kernel does not say.
std::optional<unsigned> numa_node_of_device(std::string_view device,
                                            const Path& devices = "/sys/bus/pci/devices");
std::vector<unsigned> cpus_of_numa_node(unsigned node);

// New pages come from there while it has any. A policy that the user has set with numactl stands.
void prefer_numa_node(unsigned node);
std::optional<unsigned> preferred_numa_node();

// Gives shared memory this thread's preference, whichever process touches it.
void share_numa_preference(Bytes mapping);

}  // namespace weir
