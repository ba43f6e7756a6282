#include "host/client/shared_heap.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "common/base/units.h"

namespace weir {
namespace {

constexpr size_t kRegionBytes = size_t{64} << 20;

// A memfd is only a promise of memory; without this a huge request would end in the OOM killer.
void check_plausible(size_t bytes) {
  struct sysinfo system{};
  if (::sysinfo(&system) == 0 && bytes / system.mem_unit > system.totalram + system.totalswap) {
    throw Error("cannot allocate {}: that is more than this machine has", format_size(bytes));
  }
}

}  // namespace

Allocation::~Allocation() {
  if (!region_->is_inherited()) ::madvise(bytes_.data(), bytes_.size(), MADV_REMOVE);
}

SharedHeap& SharedHeap::instance() {
  // Never destroyed: other libraries' exit handlers may still free into it.
  static SharedHeap& heap = *new SharedHeap;
  return heap;
}

SharedHeap::SharedHeap() {
  // After a fork, parent and child must not carve the same part of the open region.
  ::pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().open_region_.reset();
                     instance().mutex_.unlock();
                   });
}

void* SharedHeap::allocate(size_t bytes) {
  check_plausible(bytes);
  const auto page_bytes = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  const size_t size = round_up(std::max<size_t>(bytes, 1), page_bytes);

  std::unique_lock lock(mutex_);
  const auto allocation = carve(size, size >= kHugePageBytes ? kHugePageBytes : page_bytes);
  allocations_[allocation->bytes().data()] = allocation;
  lock.unlock();

  prefer_huge_pages(allocation->bytes());
  return allocation->bytes().data();
}

std::shared_ptr<const Allocation> SharedHeap::carve(size_t size, size_t alignment) {
  // Large ones come and go on their own, so they do not use up the room of the small.
  if (size >= kRegionBytes / 4) {
    const auto region = std::make_shared<Region>(RegionId{++regions_made_}, size);
    return std::make_shared<Allocation>(region, region->mapping.bytes());
  }
  auto region = open_region_.lock();
  size_t offset = round_up(open_region_used_, alignment);
  if (!region || offset + size > kRegionBytes) {
    region = std::make_shared<Region>(RegionId{++regions_made_}, kRegionBytes);
    open_region_ = region;
    offset = 0;
  }
  open_region_used_ = offset + size;
  return std::make_shared<Allocation>(region, region->mapping.bytes().subspan(offset, size));
}

bool SharedHeap::free(const void* memory) {
  std::unique_lock lock(mutex_);
  const auto freed = allocations_.extract(static_cast<const uint8_t*>(memory));
  lock.unlock();
  return !freed.empty();
}

std::shared_ptr<const Allocation> SharedHeap::find(ConstBytes bytes) {
  const std::lock_guard lock(mutex_);
  auto entry = allocations_.upper_bound(bytes.data());
  if (entry == allocations_.begin()) return nullptr;
  const auto& [start, allocation] = *--entry;
  const size_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(start);
  const size_t size = allocation->bytes().size();
  return offset <= size && bytes.size() <= size - offset ? allocation : nullptr;
}

}  // namespace weir
