// A node's capture, if it has one, and the lock under which all its cores record. The main core
// owns this, and halts the worker cores before it touches the Capture directly.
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
  // Returns the previous capture.
  std::unique_ptr<Capture> exchange(std::unique_ptr<Capture> capture) {
    return std::exchange(capture_, std::move(capture));
  }

  // Each core reads the clock by itself, but a capture's timestamps must never decrease.
  void record(PortId port, Direction direction, Time now, std::span<const ConstBytes> parts) {
    const std::lock_guard lock(lock_);
    latest_ = std::max(latest_, now);
    capture_->record(index_of(port), direction, latest_, parts);
  }
  void flush() {
    const std::lock_guard lock(lock_);
    capture_->flush();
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
