#include "common/aggregate/accumulator.h"

namespace weir {
namespace {

// Only chunks that lack a contribution come here, so the compiler's own vectors will do.
template <class Float>
void rescale(uint8_t* sums, size_t count, uint32_t ranks, uint32_t contributors) {
  const Float factor = static_cast<Float>(ranks) / static_cast<Float>(contributors);
  for (uint8_t* at = sums; at < sums + count * sizeof(Float); at += sizeof(Float)) {
    store(at, load<Float>(at) * factor);
  }
}

}  // namespace

bool Accumulator::open(const Signature& signature, Buffers& buffers) {
  kernels_ = &kernels_for(signature.type, signature.op);
  element_bytes_ = size_of(signature.type);
  contributors_ = 0;
  if (!signature.widens()) return true;
  buffers_ = {buffers.allocate(), buffers.allocate()};
  if (buffers_[0] && buffers_[1]) return true;
  buffers_ = {};
  return false;
}

template <class Action>
void Accumulator::for_each_part(Action action) {
  const size_t count = payload_bytes_ / element_bytes_;
  if (kernels_->widen == nullptr) return action(buffers_[0].data(), size_t{0}, count);
  const size_t half = count / 2;
  action(buffers_[0].data(), size_t{0}, half);
  action(buffers_[1].data(), half * element_bytes_, count - half);
}

Packet Accumulator::add(Packet payload) {
  payload_bytes_ = payload.size();
  const auto kernel = contributors_++ == 0 ? kernels_->widen : kernels_->combine;
  if (kernel == nullptr) {
    buffers_[0] = std::move(payload);
    return {};
  }
  for_each_part([&](uint8_t* accumulator, size_t offset, size_t count) {
    kernel(accumulator, payload.data() + offset, count);
  });
  return payload;
}

Packet Accumulator::finish(const Signature& signature, uint32_t ranks, Packet spare) {
  const bool rescales = contributors_ < ranks && signature.missing == Missing::kRescale;
  Packet& result = signature.widens() ? spare : buffers_[0];
  result.narrow(0, payload_bytes_);
  for_each_part([&](uint8_t* accumulator, size_t offset, size_t count) {
    if (rescales && signature.op == Op::kSum) {
      (signature.type == DataType::kFloat64 ? rescale<double> : rescale<float>)(accumulator, count,
                                                                                ranks,
                                                                                contributors_);
    }
    if (kernels_->finish != nullptr) {
      kernels_->finish(result.data() + offset, accumulator, count,
                       rescales ? contributors_ : ranks);
    }
  });
  Packet finished = std::move(result);
  buffers_ = {};
  return finished;
}

}  // namespace weir
