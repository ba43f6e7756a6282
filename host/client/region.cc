#include "host/client/region.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

namespace weir {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Where memory cannot be made safe, a crash at its next use is better than wrong data.
void forbid(Bytes range) { ::mprotect(range.data(), range.size(), PROT_NONE); }

}  // namespace

size_t page_bytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

void discard_private_pages(Bytes range) { ::madvise(range.data(), range.size(), MADV_DONTNEED); }

void Region::Unmap::operator()(uint8_t* address) const { ::munmap(address, size); }

Region::Region(RegionId id, size_t bytes)
    : id_(id),
      memory_(create_shared_memory("weir-buffers", bytes)),
      mapping_(memory_),
      free_(bytes),
      copy_(nullptr, Unmap{bytes}) {}

Bytes Region::take(size_t size, size_t alignment) {
  const auto offset = is_retired_ ? std::nullopt : free_.take(size, alignment);
  return offset ? bytes().subspan(*offset, size) : Bytes();
}

void Region::give_back(Bytes range) {
  drop_copy();
  if (::fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(offset_of(range)), static_cast<off_t>(range.size())) == 0)
    free_.give_back(offset_of(range), range.size());
}

// Remaps the range as MAP_PRIVATE, and then touches each page to force its copy-on-write. Unlike
// memcpy, neither step can lose the writes of another thread that is using the range.
void Region::make_private(Bytes range) {
  is_retired_ = true;
  if (::mmap(range.data(), range.size(), kReadWrite, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd(),
             static_cast<off_t>(offset_of(range))) == MAP_FAILED)
    return forbid(range);
  for (size_t at = 0; at < range.size(); at += page_bytes()) {
    const std::atomic_ref first(range[at]);
    uint8_t value = first.load();
    first.compare_exchange_strong(value, value);
  }
}

// Skips holes, since reading one would commit its pages. Skips unchanged pages too, since writing
// one would end its copy-on-write sharing with earlier children.
void Region::copy_for_child() {
  if (is_inherited()) return;
  if (!copy_) {
    void* const copy = ::mmap(nullptr, bytes().size(), kReadWrite, kAnonymous, -1, 0);
    if (copy == MAP_FAILED) return;
    copy_.reset(static_cast<uint8_t*>(copy));
  }
  const size_t page = page_bytes();
  for (off_t at = 0; (at = ::lseek(fd(), at, SEEK_DATA)) >= 0;) {
    const off_t end = ::lseek(fd(), at, SEEK_HOLE);
    for (; at < end; at += static_cast<off_t>(page)) {
      if (std::memcmp(copy_.get() + at, bytes().data() + at, page) != 0)
        std::memcpy(copy_.get() + at, bytes().data() + at, page);
    }
  }
}

void Region::adopt_copy() {
  if (is_inherited()) return;
  const size_t size = bytes().size();
  if (!copy_ || ::mremap(copy_.release(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                         bytes().data()) == MAP_FAILED)
    forbid(bytes());
  memory_ = {};
  is_retired_ = true;
}

}  // namespace weir
