#include "common/os/shared_memory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/base/units.h"

namespace weir {
namespace {

uint8_t* next_huge_page(uint8_t* address) {
  const auto number = reinterpret_cast<uintptr_t>(address);
  return address + (round_up(number, kHugePageBytes) - number);
}

}  // namespace

Descriptor create_shared_memory(const char* name, size_t bytes) {
  const std::string action = fmt::format("cannot make {} of shared memory", format_size(bytes));
  Descriptor memory =
      Descriptor::from(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), action);
  if (::ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0 ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_system_error(action);
  }
  return memory;
}

// Unlike MADV_HUGEPAGE, collapsing needs no setting that only root can change (Linux 6.1 on).
void prefer_huge_pages(Bytes range) {
  uint8_t* const end = range.data() + range.size();
  for (uint8_t* page = next_huge_page(range.data()); page + kHugePageBytes <= end;
       page += kHugePageBytes) {
    // The kernel collapses only a range in which some page exists.
    if (::madvise(page, 1, MADV_POPULATE_WRITE) != 0) return;
    if (::madvise(page, kHugePageBytes, MADV_COLLAPSE) != 0 && errno != EAGAIN) return;
  }
}

// Only tmpfs is accepted. A hugetlbfs memfd can be sealed too, but its creator could punch a hole
// in it, and touching that raises SIGBUS once hugepages have run out.
size_t size_of_shared_memory(const Descriptor& memory) {
  struct stat status{};
  struct statfs system{};
  const int seals = ::fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (~seals & (F_SEAL_SHRINK | F_SEAL_GROW)) != 0 ||
      ::fstat(memory.get(), &status) != 0 || ::fstatfs(memory.get(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC) {
    throw Error(
        "shared memory must be an ordinary memfd that is sealed against shrinking and growing");
  }
  const auto size = static_cast<size_t>(status.st_size);
  // The last process to close the memfd frees all its pages, even those allocated past its end.
  if (static_cast<size_t>(status.st_blocks) * S_BLKSIZE > round_up(size, kHugePageBytes))
    throw Error("shared memory must have no pages past its end");
  return size;
}

Mapping::Mapping(const Descriptor& memory, size_t size) {
  const std::string action = fmt::format("cannot map {} of shared memory", format_size(size));

  // Huge pages work only at aligned addresses.
  void* const space = ::mmap(nullptr, size + kHugePageBytes, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) throw_system_error(action);
  reserved_ = {static_cast<uint8_t*>(space), size + kHugePageBytes};
  bytes_ = {next_huge_page(reserved_.data()), size};
  if (::mmap(bytes_.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory.get(),
             0) == MAP_FAILED) {
    const int cause = errno;
    ::munmap(reserved_.data(), reserved_.size());
    throw_system_error(action, cause);
  }
}

Mapping::~Mapping() { ::munmap(reserved_.data(), reserved_.size()); }

}  // namespace weir
