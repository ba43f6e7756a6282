#include "host/client/shared_heap.h"

#include <pthread.h>
#include <sys/sysinfo.h>

#include "common/base/units.h"

namespace weir {
namespace {

constexpr size_t kMinRegionBytes = size_t{64} << 20;

// A memfd commits pages lazily, so without this check a huge request would end in the OOM killer.
void check_plausible(size_t bytes) {
  struct sysinfo system{};
  if (::sysinfo(&system) == 0 && bytes / system.mem_unit > system.totalram + system.totalswap) {
    throw Error("cannot allocate {}: that is more than this machine has", format_size(bytes));
  }
}

}  // namespace

Allocation::Allocation(std::shared_ptr<Region> region, Bytes bytes, std::mutex& heap_mutex)
    : region_(std::move(region)),
      bytes_(bytes),
      heap_mutex_(heap_mutex),
      is_prepared_(bytes.size() / kHugePageBytes) {}

Allocation::~Allocation() {
  const std::lock_guard lock(heap_mutex_);
  is_revoked_ || region_->is_inherited() ? discard_private_pages(bytes_)
                                         : region_->give_back(bytes_);
}

void Allocation::prepare(ConstBytes used) {
  const auto offset = static_cast<size_t>(used.data() - bytes_.data());
  const size_t end = std::min(is_prepared_.size(), (offset + used.size() - 1) / kHugePageBytes + 1);
  for (size_t page = offset / kHugePageBytes; page < end; ++page) {
    if (!is_prepared_[page].exchange(true))
      prefer_huge_pages(bytes_.subspan(page * kHugePageBytes, kHugePageBytes));
  }
}

void Allocation::revoke() {
  const std::lock_guard lock(heap_mutex_);
  if (!is_revoked_.exchange(true)) region_->make_private(bytes_);
}

SharedHeap& SharedHeap::instance() {
  // Never destroyed: other libraries' exit handlers may still free into it.
  static SharedHeap& heap = *new SharedHeap;
  return heap;
}

SharedHeap::SharedHeap() {
  ::pthread_atfork(
      [] {
        instance().mutex_.lock();
        instance().for_each_region(&Region::copy_for_child);
      },
      [] { instance().mutex_.unlock(); },
      [] {
        instance().for_each_region(&Region::adopt_copy);
        instance().mutex_.unlock();
      });
}

void SharedHeap::for_each_region(void (Region::*action)()) {
  for (const auto& entry : regions_) {
    if (const auto region = entry.lock()) ((*region).*action)();
  }
}

void* SharedHeap::allocate(size_t bytes) {
  check_plausible(bytes);
  const size_t size = round_up(std::max<size_t>(bytes, 1), page_bytes());

  // Declared before the lock, because ~Allocation takes the same mutex.
  std::shared_ptr<Allocation> allocation;
  const std::lock_guard lock(mutex_);
  auto [region, range] = carve(size, size >= kHugePageBytes ? kHugePageBytes : page_bytes());
  allocation = std::make_shared<Allocation>(std::move(region), range, mutex_);
  allocations_[range.data()] = allocation;
  return range.data();
}

// A new region is as large as the others together, so that there are few.
std::pair<std::shared_ptr<Region>, Bytes> SharedHeap::carve(size_t size, size_t alignment) {
  std::erase_if(regions_, [](const auto& region) { return region.expired(); });
  size_t total = 0;
  for (const auto& entry : regions_) {
    const auto region = entry.lock();
    if (!region) continue;
    if (const Bytes range = region->take(size, alignment); !range.empty()) return {region, range};
    if (!region->is_retired()) total += region->bytes().size();
  }
  const auto region =
      std::make_shared<Region>(RegionId{++regions_made_}, std::max({size, kMinRegionBytes, total}));
  regions_.push_back(region);
  return {region, region->take(size, alignment)};
}

bool SharedHeap::free(const void* memory) {
  std::unique_lock lock(mutex_);
  const auto freed = allocations_.extract(static_cast<const uint8_t*>(memory));
  lock.unlock();
  return !freed.empty();
}

std::shared_ptr<Allocation> SharedHeap::find(ConstBytes bytes) {
  const std::lock_guard lock(mutex_);
  auto entry = allocations_.upper_bound(bytes.data());
  if (entry == allocations_.begin()) return nullptr;
  const auto& [start, allocation] = *--entry;
  const size_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(start);
  const size_t size = allocation->bytes().size();
  if (offset > size || bytes.size() > size - offset) return nullptr;
  // A process that is running collectives again has probably stopped forking, so free the fork
  // copy.
  allocation->region()->drop_copy();
  return allocation;
}

}  // namespace weir
