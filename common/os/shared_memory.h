// Memory that two processes map. It lives in a memfd, so it needs no room in /dev/shm and leaves
// no file behind.
#pragma once

#include <cstddef>

#include "common/base/bytes.h"
#include "common/os/descriptor.h"

namespace weir {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Sealed at its size, so that whoever maps it can never fault on a part that was cut off.
Descriptor create_shared_memory(const char* name, size_t bytes);

// Asks the kernel to back the whole huge pages within `range` with huge pages. It may decline.
void prefer_huge_pages(Bytes range);

// Throws an Error unless whoever maps it is safe from its maker: see `create_shared_memory`.
size_t size_of_shared_memory(const Descriptor& memory);

class Mapping {
 public:
  explicit Mapping(const Descriptor& memory) : Mapping(memory, size_of_shared_memory(memory)) {}
  Mapping(const Descriptor& memory, size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  Bytes bytes() const { return bytes_; }

 private:
  Bytes reserved_;
  Bytes bytes_;
};

}  // namespace weir
