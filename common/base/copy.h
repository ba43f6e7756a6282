// Copies payloads that are not in this CPU's cache.
#pragma once

#include "common/base/bytes.h"

namespace weir {

// For a few KiB, glibc's memcpy uses `rep movsb`, which on AMD CPUs is several times slower than
// this vector loop when the source is not cached.
void copy_payload(uint8_t* to, ConstBytes from);

}  // namespace weir
