// The running result of one chunk. The first contribution's own buffer becomes the accumulator
// and then the result, so nothing is copied; widened types take two buffers of fp32 instead.
#pragma once

#include <array>

#include "common/packet/packet.h"
#include "common/reduce/kernels.h"

namespace weir {

class Accumulator {
 public:
  // False if buffers ran out.
  bool open(DataType type, Op op, Buffers& buffers);

  // Payloads are all of one size.
  void add(Packet payload);

  // Adds the last contribution, and returns the result.
  Packet finish(Packet payload);

 private:
  void add_widened(ConstBytes payload);

  // Calls `action(fp32 buffer, offset in the payload, count)` for both halves of a payload.
  template <class Action>
  void for_each_half(size_t payload_bytes, Action action);

  const Kernels* kernels_ = nullptr;
  size_t element_bytes_ = 1;
  uint32_t contributors_ = 0;
  std::array<Packet, 2> buffers_;
};

}  // namespace weir
