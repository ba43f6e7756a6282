// Copying payloads that are not in this core's cache.
#pragma once

#include "common/base/bytes.h"

namespace weir {

// For a few KiB glibc uses `rep movsb`, which on AMD's CPUs is then several times slower than this.
void copy_payload(uint8_t* to, ConstBytes from);

}  // namespace weir
