#include "common/capture/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "common/os/file_error.h"

namespace weir {
namespace {

// Small enough to stay in cache between being read and being checked.
constexpr size_t kReadBytes = 256 << 10;

gzFile open_file(const Path& path) {
  const int fd = path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  gzFile file = fd < 0 ? nullptr : ::gzdopen(fd, "rb");
  if (file == nullptr) throw_file_error("read", path);
  return file;
}

}  // namespace

Input::Input(const Path& path) : name_(path), file_(open_file(path), ::gzclose) {}

ConstBytes Input::peek(size_t size) {
  if (end_ - start_ < size) fill(size);
  return std::span(buffer_).subspan(start_, std::min(size, end_ - start_));
}

void Input::fill(size_t size) {
  if (buffer_.size() < size + kReadBytes) {
    // Reserve first, since resize alone could double the capacity.
    buffer_.reserve(round_up(size + kReadBytes, kReadBytes));
    buffer_.resize(buffer_.capacity());
  }
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= std::exchange(start_, 0);
  while (end_ < size && !is_cut_short_) {
    const int count = ::gzread(file_.get(), &buffer_[end_], kReadBytes);
    end_ += static_cast<size_t>(std::max(count, 0));
    if (count > 0) continue;
    int error = Z_OK;
    ::gzerror(file_.get(), &error);
    if (error == Z_ERRNO) throw_file_error("read", name_);
    is_cut_short_ = error != Z_OK;
    return;
  }
}

}  // namespace weir
