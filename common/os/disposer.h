// Destroys things on a thread of their own.
//
// Closing a descriptor that another process chose can block for as long as that process likes (a
// socket that lingers, a file of its own file system), and unmapping gigabytes takes seconds.
#pragma once

#include <system_error>
#include <tuple>

#include "common/os/thread.h"

namespace weir {

// In the order given.
template <class... Things>
void dispose_elsewhere(Things... things) noexcept {
  try {
    start_side_thread([... held = std::move(things)]() mutable {
      (static_cast<void>(Things(std::move(held))), ...);
    }).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): they have been destroyed here
  }
}

}  // namespace weir
