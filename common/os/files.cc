#include "common/os/files.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>

namespace weir {
namespace {

// Keeps a wrong path, such as a data set's or a device's, from filling memory.
constexpr size_t kLargestFileBytes = 16 << 20;

}  // namespace

std::string read_file(const Path& path) {
  const std::string action = fmt::format("cannot read {}", path.string());
  const auto file = Descriptor::from(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action);
  std::string content;
  std::array<char, 4096> block;
  while (content.size() <= kLargestFileBytes) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size < 0) throw_system_error(action);
    if (size == 0) return content;
    content.append(block.data(), static_cast<size_t>(size));
  }
  throw Error("{}: it is larger than {} MiB", action, kLargestFileBytes >> 20);
}

Descriptor open_for_writing(const Path& path, bool append) {
  const std::string action = fmt::format("cannot write {}", path.string());
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (append ? O_APPEND : O_TRUNC);
  return Descriptor::from(::open(path.c_str(), flags, 0666), action);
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
  if (!write_all(file, content)) throw_system_error(fmt::format("cannot write {}", path.string()));
}

std::optional<std::string> environment(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return {};
  return value;
}

}  // namespace weir
