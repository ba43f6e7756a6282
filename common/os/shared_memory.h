// Memory that two processes map. It lives in a memfd, so it needs no room in /dev/shm and leaves
// no file behind.
#pragma once

#include <cstddef>

#include "common/base/bytes.h"
#include "common/os/descriptor.h"

namespace weir {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Sealed against resizing, so that no process that maps it can get SIGBUS from a truncation.
Descriptor create_shared_memory(const char* name, size_t bytes);

// Asks for transparent hugepages for the aligned 2 MiB parts of `range`. The kernel may decline.
void prefer_huge_pages(Bytes range);

// For a memfd from an untrusted process. Throws an Error unless it is safe to map, as one from
// `create_shared_memory` is.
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
