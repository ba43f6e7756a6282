// Private memory from the machine's reserve of hugepages. It belongs to whoever made it.
#pragma once

#include <linux/mman.h>
#include <sys/mman.h>

#include "common/os/shared_memory.h"

namespace weir {

class HugePages {
 public:
  // Empty if there are too few to be had.
  explicit HugePages(size_t bytes) {
    const size_t size = round_up(bytes, kHugePageBytes);
    if (size == 0) return;
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_HUGE_2MB, -1, 0);
    if (start == MAP_FAILED) return;
    // Beyond a cgroup's limit this fails, where a first touch would raise SIGBUS.
    if (::madvise(start, size, MADV_POPULATE_WRITE) == 0) {
      bytes_ = {static_cast<uint8_t*>(start), size};
    } else {
      ::munmap(start, size);
    }
  }
  HugePages(const HugePages&) = delete;
  HugePages& operator=(const HugePages&) = delete;
  ~HugePages() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

}  // namespace weir
