// The memory behind weir_alloc. One heap per process, safe from any thread.
//
// Allocations are carved from a few large regions, so that thousands of tensors take a handful of
// descriptors. A freed one gives its pages back at once, and a region goes with its last.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "common/os/shared_memory.h"
#include "host/client/fork_guard.h"
#include "host/shm/messages.h"

namespace weir {

struct Region {
  Region(RegionId region_id, size_t bytes)
      : id(region_id), memory(create_shared_memory("weir-buffers", bytes)), mapping(memory) {}

  // A forked child shares the very pages with its parent, and with its siblings.
  bool is_inherited() const { return generation != fork_generation(); }

  RegionId id;
  Descriptor memory;
  Mapping mapping;
  uint64_t generation = fork_generation();
};

class Allocation {
 public:
  Allocation(std::shared_ptr<const Region> region, Bytes bytes)
      : region_(std::move(region)), bytes_(bytes) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  const std::shared_ptr<const Region>& region() const { return region_; }
  Bytes bytes() const { return bytes_; }

 private:
  std::shared_ptr<const Region> region_;
  Bytes bytes_;
};

class SharedHeap {
 public:
  static SharedHeap& instance();

  void* allocate(size_t bytes);

  // False if `allocate` did not return this.
  bool free(const void* memory);

  // The allocation that holds all these bytes, or null.
  std::shared_ptr<const Allocation> find(ConstBytes bytes);

 private:
  SharedHeap();

  std::shared_ptr<const Allocation> carve(size_t size, size_t alignment);

  std::mutex mutex_;
  std::map<const uint8_t*, std::shared_ptr<const Allocation>> allocations_;
  std::weak_ptr<const Region> open_region_;
  size_t open_region_used_ = 0;
  uint64_t regions_made_ = 0;
};

}  // namespace weir
