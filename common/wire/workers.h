// A node's packet cores (lcores), as its driver offers them to its protocol engine.
//
// Each core owns some lanes and has its own Ports. The main core also owns everything else:
// control, forwarding and clients. It reaches a worker core's state through an errand, which that
// worker runs between two loop iterations, or which the main core runs itself if the worker is
// idle. Only work that needs all cores at rest halts them.
#pragma once

#include <functional>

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

  // For the main core. Returns once `errand` has run with the worker's state to itself. It must not
  // start another errand or a halt.
  virtual void run(CoreId core, const std::function<void()>& errand) = 0;
  // For the main core. `halt` returns once the worker is between loop iterations. Calls may nest.
  virtual void halt(CoreId core) = 0;
  virtual void resume(CoreId core) = 0;

  // Hands a frame to another core, whose `receive` gets it as if it had come from `port`.
  virtual void pass(CoreId from, CoreId to, PortId port, Packet frame) = 0;
  // Backpressure: whether `from` should let other cores drain its handed-over frames first.
  virtual bool is_backed_up(CoreId /*from*/) { return false; }
  // Wakes another core, so that it runs a loop iteration soon.
  virtual void call(CoreId core) = 0;

  // The slot pool's lock. Hold it only briefly.
  virtual void lock() = 0;
  virtual void unlock() = 0;
};

// A node's engines, one for each core. As an Engine it is the main core's. The driver gives each
// frame to the core that `owner_of` names.
class NodeEngine : public Engine {
 public:
  virtual Engine& engine(CoreId core) = 0;
  // Safe to call from any core.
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

// Runs an errand on any core of a node. `workers` is null if the node has one core.
void run_errand(Workers* workers, CoreId core, const auto& errand) {
  if (workers == nullptr || core == kMainCore) {
    errand();
  } else {
    workers->run(core, std::cref(errand));
  }
}

// The same on the core that owns a lane, or a device's queue, of this number.
void run_errand_on_owner(Workers* workers, size_t number, const auto& errand) {
  run_errand(workers, core_of_lane(number, workers == nullptr ? 1 : workers->size()), errand);
}

// Halts all worker cores for its lifetime. `workers` is null in a node with one core.
class WorkerBarrier {
 public:
  explicit WorkerBarrier(Workers* workers)
      : workers_(workers), cores_(workers == nullptr ? 1 : workers->size()) {
    for (size_t core = 1; core < cores_; ++core) workers_->halt(static_cast<CoreId>(core));
  }
  WorkerBarrier(const WorkerBarrier&) = delete;
  WorkerBarrier& operator=(const WorkerBarrier&) = delete;
  ~WorkerBarrier() {
    for (size_t core = 1; core < cores_; ++core) workers_->resume(static_cast<CoreId>(core));
  }

 private:
  Workers* workers_;
  size_t cores_;
};

}  // namespace weir
