#include "common/os/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "common/os/file_error.h"

namespace weir {
namespace {

// Keeps a wrong path, such as a data set's or a device's, from filling memory.
constexpr size_t kMaxFileBytes = 16 << 20;

}  // namespace

std::string read_file(const Path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_file_error("read", path);
  std::string content;
  std::array<char, 4096> block;
  while (content.size() <= kMaxFileBytes) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size < 0) throw_file_error("read", path);
    if (size == 0) return content;
    content.append(block.data(), static_cast<size_t>(size));
  }
  throw Error("cannot read {}: it is larger than {} MiB", path.string(), kMaxFileBytes >> 20);
}

Descriptor open_for_writing(const Path& path, bool append) {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (append ? O_APPEND : O_TRUNC);
  Descriptor file(::open(path.c_str(), flags, 0666));
  if (!file) throw_file_error("write", path);
  return file;
}

Descriptor open_private_file(const Path& path, bool is_readable) {
  const int flags = (is_readable ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_CLOEXEC;
  Descriptor file(::open(path.c_str(), flags, S_IRUSR | S_IWUSR));
  if (!file) throw_file_error("write", path);
  return file;
}

// A failed chmod of the user's own file is accepted: some file systems, such as FAT, have no modes,
// and the mount's options decide who can read.
void make_private(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) == 0 ||
      ::fchmod(file.get(), status.st_mode & S_IRWXU) == 0 || status.st_uid == ::geteuid())
    return;
  throw Error("the file is user {}'s, and cannot be made private; give a new one", status.st_uid);
}

bool write_all(const Descriptor& file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t size = ::write(file.get(), content.data(), content.size());
    if (size < 0 && errno != EINTR) return false;
    if (size > 0) content.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

void write_file(const Path& path, std::string_view content) {
  const Descriptor file = open_for_writing(path);
  if (!write_all(file, content)) throw_file_error("write", path);
}

std::optional<std::string> environment(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return {};
  return value;
}

}  // namespace weir
