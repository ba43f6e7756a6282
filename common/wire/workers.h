// A node's packet cores, as its driver offers them to its protocol.
//
// Each core owns some lanes and has ports of its own. The first also owns all else: control,
// forwarding and clients. It touches another core's state only while it has halted that core.
#pragma once

#include "common/wire/engine.h"

namespace weir {

enum class CoreId : uint8_t {};
inline constexpr CoreId kMainCore{};
constexpr size_t index_of(CoreId core) { return static_cast<size_t>(core); }
constexpr CoreId core_of_lane(size_t lane, size_t cores) {
  return static_cast<CoreId>(lane % cores);
}

class Workers {
 public:
  virtual ~Workers() = default;
  virtual size_t size() const = 0;
  virtual Ports& ports(CoreId core) = 0;

  // For the main core. `halt` returns once the other is between turns, and calls may nest.
  virtual void halt(CoreId core) = 0;
  virtual void resume(CoreId core) = 0;

  // The frame will reach the other core's `receive` as if it had come from the port.
  virtual void pass(CoreId from, CoreId to, PortId port, Packet frame) = 0;
  // Whether the core should wait for the others to take what it has passed, before it passes more.
  virtual bool is_backed_up(CoreId /*from*/) { return false; }
  // Makes another core take a turn soon.
  virtual void call(CoreId core) = 0;

  // Guard the pool, for a moment.
  virtual void lock() = 0;
  virtual void unlock() = 0;
};

// A node's protocol. As an Engine it serves the main core. A driver gives each frame to its owner.
class NodeEngine : public Engine {
 public:
  virtual Engine& engine(CoreId core) = 0;
  // Any core may ask.
  virtual CoreId owner_of(ConstBytes frame) const = 0;
};

class PoolLock {
 public:
  explicit PoolLock(Workers* workers) : workers_(workers) {
    if (workers_ != nullptr) workers_->lock();
  }
  PoolLock(const PoolLock&) = delete;
  PoolLock& operator=(const PoolLock&) = delete;
  ~PoolLock() {
    if (workers_ != nullptr) workers_->unlock();
  }

 private:
  Workers* workers_;
};

// While it lives, the main core may touch the state of one other, or of all. A null crew is a node
// with one core.
class WorkerBarrier {
 public:
  explicit WorkerBarrier(Workers* workers)
      : WorkerBarrier(workers, 1, workers == nullptr ? 1 : workers->size()) {}
  WorkerBarrier(Workers* workers, CoreId core)
      : WorkerBarrier(workers, std::max<size_t>(1, index_of(core)), index_of(core) + 1) {}
  WorkerBarrier(const WorkerBarrier&) = delete;
  WorkerBarrier& operator=(const WorkerBarrier&) = delete;
  ~WorkerBarrier() {
    for (size_t core = first_; core < end_; ++core) workers_->resume(static_cast<CoreId>(core));
  }

 private:
  WorkerBarrier(Workers* workers, size_t first, size_t end)
      : workers_(workers), first_(first), end_(end) {
    for (size_t core = first_; core < end_; ++core) workers_->halt(static_cast<CoreId>(core));
  }

  Workers* workers_;
  size_t first_;
  size_t end_;
};

}  // namespace weir
