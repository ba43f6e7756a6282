// A node's capture, if it has one, into which all its cores record. The main core owns it, and
// halts the others to reach the capture itself.
#pragma once

#include <memory>
#include <mutex>

#include "common/capture/capture.h"
#include "common/os/core_lock.h"

namespace weir {

class Tap {  // NOLINT(*.Padding): the lock keeps its cache line apart from what cores only read
 public:
  explicit operator bool() const { return capture_ != nullptr; }
  Capture* capture() { return capture_.get(); }
  // Returns the one that it replaces.
  std::unique_ptr<Capture> exchange(std::unique_ptr<Capture> capture) {
    return std::exchange(capture_, std::move(capture));
  }

  // Cores read the clock apart, but a capture's times must not go back.
  void record(PortId port, Direction direction, Time now, std::span<const ConstBytes> parts) {
    const std::lock_guard lock(lock_);
    latest_ = std::max(latest_, now);
    capture_->record(index_of(port), direction, latest_, parts);
  }
  void save_for_failure() {
    const std::lock_guard lock(lock_);
    capture_->save_for_failure();
  }

 private:
  std::unique_ptr<Capture> capture_;
  YieldingLock lock_;
  Time latest_{};
};

}  // namespace weir
