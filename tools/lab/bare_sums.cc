#include "tools/lab/bare_sums.h"

#include <bit>

#include "common/wire/header_layout.h"

namespace weir::lab {
namespace {

// From the start of a frame; see docs/protocol.md.
constexpr size_t kIpAt = kEthernetBytes;
constexpr size_t kUdpAt = kIpAt + kIpv4Bytes;
constexpr size_t kBthAt = kUdpAt + kUdpBytes;
constexpr size_t kQueuePairAt = kBthAt + 4;
constexpr size_t kHeaderAt = kBthAt + kBthBytes;
constexpr size_t kKindAt = kHeaderAt + field::kKind;
constexpr size_t kEpochAt = kHeaderAt + field::kEpochCounter;
constexpr size_t kLaneAt = kHeaderAt + field::kLane;
constexpr size_t kChunkAt = kHeaderAt + field::kChunk;
constexpr size_t kIcrcFrom = kIpAt - 8;

// Masks the ICRC's variant fields in place, so that one CRC pass covers the whole frame.
bool passes_icrc(Bytes frame) {
  uint8_t* const at = frame.data();
  std::array<uint8_t, kHeaderAt> unmasked;
  std::memcpy(unmasked.data(), at, unmasked.size());
  std::memset(at + kIcrcFrom, 0xff, kIpAt - kIcrcFrom);
  at[kIpAt + 1] = at[kIpAt + 8] = at[kIpAt + 10] = at[kIpAt + 11] = 0xff;
  at[kUdpAt + 6] = at[kUdpAt + 7] = at[kQueuePairAt] = 0xff;
  const size_t end = frame.size() - kIcrcBytes;
  const uint32_t crc = extend_crc(0, {at + kIcrcFrom, end - kIcrcFrom});
  std::memcpy(at, unmasked.data(), unmasked.size());
  return crc == load<uint32_t>(at + end);
}

size_t payload_bytes_of(const Packet& frame) { return frame.size() - frame_bytes_of(0); }

}  // namespace

BareSums::BareSums(const Load& load, const Plan& plan)
    : ranks_(load.ranks),
      jobs_(load.jobs),
      lanes_(plan.lanes),
      window_(std::bit_ceil(size_t{plan.window_chunks})),
      sums_(jobs_ * lanes_ * window_) {}

void BareSums::add(Packet frame) {
  const uint8_t* const at = frame.data();
  if (frame.size() <= frame_bytes_of(0) || Kind{at[kKindAt]} != Kind::kContribution) return;
  const auto member = member_of(QueuePair{load_be<uint32_t>(at + kQueuePairAt)});
  const size_t job = static_cast<uint32_t>(member) / ranks_;
  const size_t lane = load_be<uint16_t>(at + kLaneAt);
  const auto chunk = load_be<uint32_t>(at + kChunkAt);
  const uint64_t key = uint64_t{load<uint32_t>(at + kEpochAt)} << 32 | chunk;
  if (job >= jobs_ || lane >= lanes_ || !passes_icrc(frame.bytes())) return;

  Sum& sum = sums_[(job * lanes_ + lane) * window_ + (chunk & (window_ - 1))];
  if (sum.frame && sum.key == key && sum.frame.size() == frame.size()) {
    combine_(sum.frame.data() + kPlainHeadBytes, at + kPlainHeadBytes,
             payload_bytes_of(frame) / sizeof(float));
  } else {
    sum = {std::move(frame), job, key};
  }
  if (++sum.contributions == ranks_) finished_.push_growing(std::move(sum));
}

CrcSuffix BareSums::make_reply(Packet& frame, uint8_t* head) {
  std::memcpy(head, frame.data(), kPlainHeadBytes);
  std::swap_ranges(head, head + sizeof(Mac), head + sizeof(Mac));
  std::swap_ranges(head + kIpAt + 12, head + kIpAt + 16, head + kIpAt + 16);
  store(head + kKindAt, Kind::kResult);
  frame.narrow(kPlainHeadBytes, payload_bytes_of(frame));
  const ConstBytes padded(frame.data(), frame.size() + kPadBytes);
  return {extend_crc(0, padded), padded.size()};
}

uint32_t BareSums::address(uint8_t* head, size_t member) {
  store_be(head + kQueuePairAt, static_cast<uint32_t>(queue_pair_of_member(member)));
  return begin_icrc({head + kIpAt, kPlainHeadBytes - kIpAt});
}

}  // namespace weir::lab
