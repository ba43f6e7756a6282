// The running result of one chunk. The first contribution's own buffer becomes the accumulator
// and then the result, so nothing is copied; widened types take two buffers of fp32 instead.
#pragma once

#include <array>

#include "common/packet/packet.h"
#include "common/reduce/kernels.h"
#include "common/wire/signature.h"

namespace weir {

class Accumulator {
 public:
  // False if buffers ran out.
  bool open(const Signature& signature, Buffers& buffers);

  // Payloads are all of one size. Returns the payload's buffer, unless it keeps that.
  Packet add(Packet payload);

  // Returns the result for this many ranks, of which some may have been forgiven. A widened type
  // needs a `spare` buffer to hold it.
  Packet finish(const Signature& signature, uint32_t ranks, Packet spare);

 private:
  // Calls `action(accumulator, offset in the payload, count)` for each buffer.
  template <class Action>
  void for_each_part(Action action);

  const Kernels* kernels_ = nullptr;
  size_t element_bytes_ = 1;
  size_t payload_bytes_ = 0;
  uint32_t contributors_ = 0;
  std::array<Packet, 2> buffers_;
};

}  // namespace weir
