#include "common/aggregate/accumulator.h"

namespace weir {

bool Accumulator::open(DataType type, Op op, Buffers& buffers) {
  kernels_ = &kernels_for(type, op);
  element_bytes_ = size_of(type);
  contributors_ = 0;
  if (!is_widened(type)) return true;
  buffers_ = {buffers.allocate(), buffers.allocate()};
  if (buffers_[0] && buffers_[1]) return true;
  buffers_ = {};
  return false;
}

template <class Action>
void Accumulator::for_each_half(size_t payload_bytes, Action action) {
  const size_t count = payload_bytes / element_bytes_;
  const size_t half = count / 2;
  action(buffers_[0].data(), size_t{0}, half);
  action(buffers_[1].data(), half * element_bytes_, count - half);
}

void Accumulator::add(Packet payload) {
  if (kernels_->widen != nullptr) {
    add_widened(payload.bytes());
  } else if (contributors_ == 0) {
    buffers_[0] = std::move(payload);
  } else {
    kernels_->combine(buffers_[0].data(), payload.data(), payload.size() / element_bytes_);
  }
  ++contributors_;
}

void Accumulator::add_widened(ConstBytes payload) {
  const auto kernel = contributors_ == 0 ? kernels_->widen : kernels_->combine;
  for_each_half(payload.size(), [&](uint8_t* wide, size_t offset, size_t count) {
    kernel(wide, payload.data() + offset, count);
  });
}

Packet Accumulator::finish(Packet payload) {
  if (kernels_->widen != nullptr) {
    add_widened(payload.bytes());
    ++contributors_;
    for_each_half(payload.size(), [&](const uint8_t* wide, size_t offset, size_t count) {
      kernels_->finish(payload.data() + offset, wide, count, contributors_);
    });
    buffers_ = {};
    return payload;
  }
  add(std::move(payload));
  Packet result = std::move(buffers_[0]);
  if (kernels_->finish != nullptr) {
    kernels_->finish(result.data(), result.data(), result.size() / element_bytes_, contributors_);
  }
  return result;
}

}  // namespace weir
