// Keeps forked children, such as data loaders, from standing in for their parent.
#pragma once

#include <cstdint>

namespace weir {

// The agent learns of a rank's death when its socket closes, so no child may hold that open.
void withhold_from_children(int fd);
void stop_withholding(int fd);

// Differs between a process and its forked children. Cheaper than getpid.
uint64_t fork_generation();

}  // namespace weir
