#include "tools/weir/sim/stream.h"

namespace weir::sim {

Stream::Stream(const Part& part, uint64_t ring_bytes, uint64_t start)
    : part_(part),
      chunks_(part.chunks()),
      ring_(ring_bytes),
      staging_{ring_.data(), ring_bytes, start} {}

uint64_t Stream::end() const {
  return staging_.start + (chunks_ * part_.payload_bytes + kMaxPayloadBytes - 1) /
                              kMaxPayloadBytes * kMaxPayloadBytes;
}

// To the oracle, each chunk is a block of its own.
Signature Stream::signature_of(uint64_t chunk) const {
  Signature signature = part_.signature;
  const uint64_t per_chunk = part_.elements_per_chunk();
  signature.count = std::min(per_chunk, signature.count - chunk * per_chunk);
  return signature;
}

uint64_t Stream::advance(uint64_t delivered_bytes, ResultChecker& checker) {
  const uint64_t payload_bytes = part_.payload_bytes;
  for (; checked_ < std::min(chunks_, delivered_bytes / payload_bytes); ++checked_) {
    const Signature signature = signature_of(checked_);
    const ConstBytes result(staging_.at(checked_ * payload_bytes), signature.bytes());
    checker.check_delivered(part_, signature, result, static_cast<uint32_t>(checked_));
    result_hash_ = extend_crc(result_hash_, result);
  }
  for (; filled_ < std::min(chunks_, checked_ + ring_.size() / payload_bytes); ++filled_) {
    copy_bytes(
        staging_.at(filled_ * payload_bytes),
        make_tensor(signature_of(filled_), part_.seed, part_.rank, static_cast<uint32_t>(filled_)));
  }
  return staging_.start + filled_ * payload_bytes;
}

}  // namespace weir::sim
