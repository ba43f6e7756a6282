#include "switch/datapath/shared_buffer.h"

#include <algorithm>

namespace weir {

SharedBuffer::SharedBuffer(uint64_t capacity, const std::vector<uint64_t>& headrooms)
    : capacity_(capacity) {
  for (const uint64_t headroom : headrooms) ingresses_.push_back({headroom});
}

bool SharedBuffer::admit_lossy(uint64_t queue_holds, uint64_t bytes) {
  if (queue_holds + bytes > free()) return false;
  used_ += bytes;
  return true;
}

bool SharedBuffer::admit_lossless(PortId from, uint64_t bytes) {
  Ingress& ingress = ingresses_[index_of(from)];
  if (ingress.in_shared + bytes <= lossless_threshold()) {
    ingress.in_shared += bytes;
    used_ += bytes;
    return true;
  }
  if (ingress.in_headroom + bytes > ingress.headroom) return false;
  ingress.in_headroom += bytes;
  return true;
}

// The headroom empties first, since the next pause will need it.
void SharedBuffer::release_lossless(PortId from, uint64_t bytes) {
  Ingress& ingress = ingresses_[index_of(from)];
  const uint64_t from_headroom = std::min(bytes, ingress.in_headroom);
  ingress.in_headroom -= from_headroom;
  ingress.in_shared -= bytes - from_headroom;
  used_ -= bytes - from_headroom;
}

bool SharedBuffer::may_resume(PortId from) const {
  const Ingress& ingress = ingresses_[index_of(from)];
  return ingress.in_headroom == 0 && ingress.in_shared <= lossless_threshold() * 7 / 8;
}

}  // namespace weir
