// The memory behind weir_alloc. One heap per process, safe from any thread.
//
// Allocations are carved from a few large regions, so that thousands of tensors take a handful of
// descriptors. Pages are committed as they are touched. A freed allocation gives them back at once,
// and its place is used again. A region goes with its last allocation.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "host/client/region.h"
#include "host/client/shared_bytes.h"

namespace weir {

class Allocation final : public Revocable {
 public:
  Allocation(std::shared_ptr<Region> region, Bytes bytes, std::mutex& heap_mutex);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() override;

  const std::shared_ptr<Region>& region() const { return region_; }
  Bytes bytes() const { return bytes_; }
  // False once it is private memory, after a revocation or a fork.
  bool can_be_shared() const { return !is_revoked() && !region_->is_inherited(); }

  // Asks once for huge pages behind the part that a call is about to use.
  void prepare(ConstBytes used);

  void revoke() override;
  bool is_revoked() const override { return is_revoked_; }

 private:
  std::shared_ptr<Region> region_;
  Bytes bytes_;
  std::mutex& heap_mutex_;
  std::vector<std::atomic<bool>> is_prepared_;  // for each whole huge page
  std::atomic<bool> is_revoked_ = false;
};

class SharedHeap {
 public:
  static SharedHeap& instance();

  void* allocate(size_t bytes);

  // False if `memory` is not a live allocation. Calls in flight keep it mapped until they end.
  bool free(const void* memory);

  // The allocation that holds all these bytes, or null.
  std::shared_ptr<Allocation> find(ConstBytes bytes);

 private:
  SharedHeap();

  std::pair<std::shared_ptr<Region>, Bytes> carve(size_t size, size_t alignment);
  void for_each_region(void (Region::*action)());

  std::mutex mutex_;
  std::map<const uint8_t*, std::shared_ptr<Allocation>> allocations_;
  std::vector<std::weak_ptr<Region>> regions_;
  uint64_t regions_made_ = 0;
};

}  // namespace weir
