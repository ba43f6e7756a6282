#include "common/capture/capture_file.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <array>

#include "common/capture/format.h"
#include "common/os/files.h"

namespace weir {
namespace {

// A file that is not valid pcapng is kept whole.
off_t end_of_whole_blocks(const Descriptor& file, off_t size) {
  off_t at = 0;
  std::array<uint32_t, 2> head{};
  while (::pread(file.get(), head.data(), sizeof head, at) == sizeof head) {
    const auto [type, length] = head;
    if ((at == 0 && type != pcapng::kSectionBlock) || length < sizeof head) return size;
    if (at + length > size) return at;
    at += length;
  }
  return at == 0 ? size : at;
}

}  // namespace

void claim_capture_file(const Descriptor& file, bool append) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_system_error("cannot use the capture's file");
  if (!S_ISREG(status.st_mode)) return;
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error("another node is capturing to that file; give each its own");
  }
  make_private(file);
  if (::ftruncate(file.get(), append ? end_of_whole_blocks(file, status.st_size) : 0) != 0) {
    throw_system_error("cannot use the capture's file");
  }
}

}  // namespace weir
