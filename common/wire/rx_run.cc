#include "common/wire/rx_run.h"

#include "common/wire/run_head.h"

namespace weir {
namespace {

// Offsets in a frame with no VLAN tag and no IP options, which alone can be in a run.
constexpr size_t kBthInFrame = kPlainHeadBytes - kHeaderBytes - kBthBytes;
constexpr size_t kPsnInFrame = kPlainHeadBytes - kPsnBeforePayload;
constexpr size_t kHeaderInFrame = kBthInFrame + kBthBytes;
constexpr size_t kChunkInFrame = kPlainHeadBytes - kChunkBeforePayload;

// Has ones in all bytes that the frames of a run share. Only the first may ask for an ACK.
constexpr std::array<uint8_t, kPlainHeadBytes> kSharedInRun = [] {
  std::array<uint8_t, kPlainHeadBytes> mask{};
  mask.fill(0xff);
  std::fill_n(&mask[kPsnInFrame], 4, 0);
  std::fill_n(&mask[kChunkInFrame], 4, 0);
  return mask;
}();

bool can_lead_run(const Packet& frame) {
  const uint8_t* const at = frame.data();
  return frame.size() >= kPlainHeadBytes + kIcrcBytes &&
         load_be<uint16_t>(at + kEthernetBytes - 2) == kEtherTypeIpv4 &&
         at[kEthernetBytes] == 0x45 &&
         load_be<uint16_t>(at + kEthernetBytes + 2) == frame.size() - kEthernetBytes &&
         is_data(Kind{at[kHeaderInFrame + field::kKind]}) &&
         at[kHeaderInFrame + field::kPortion] >> field::kPortionBits == 0;
}

using Block [[gnu::vector_size(16)]] = uint64_t;
using HeadBlocks = std::array<Block, kPlainHeadBytes / sizeof(Block)>;

bool has_head_of(const uint8_t* frame, const HeadBlocks& leader) {
  Block differences{};
  for (size_t block = 0; block < leader.size(); ++block) {
    const size_t at = block * sizeof(Block);
    differences |= (load<Block>(frame + at) ^ leader[block]) & load<Block>(&kSharedInRun[at]);
  }
  return (differences[0] | differences[1]) == 0;
}

[[gnu::noinline]] size_t length_of_run(std::span<const Packet> burst) {
  const Packet& leader = burst.front();
  if (burst.size() == 1 || !can_lead_run(leader)) return 1;
  const auto head = load<HeadBlocks>(leader.data());
  uint32_t psn = load_be<uint32_t>(leader.data() + kPsnInFrame);
  uint32_t chunk = load_be<uint32_t>(leader.data() + kChunkInFrame);
  const auto follows = [&](const Packet& frame) {
    return frame.size() == leader.size() &&
           load_be<uint32_t>(frame.data() + kPsnInFrame) == (++psn & kLow24Bits) &&
           load_be<uint32_t>(frame.data() + kChunkInFrame) == ++chunk &&
           has_head_of(frame.data(), head);
  };
  size_t length = 1;
  while (length < burst.size() && follows(burst[length])) ++length;
  return length;
}

// All between the headers and the ICRC.
Bytes body_of(const Packet& frame) {
  return frame.bytes().first(frame.size() - kIcrcBytes).subspan(kPlainHeadBytes);
}

bool ends_in(ConstBytes body, uint32_t icrc) {
  return load<uint32_t>(body.data() + body.size()) == icrc;
}

}  // namespace

RxRun::RxRun(std::span<Packet> burst, Counters& counters, bool is_looped)
    : frames_(burst.first(length_of_run(burst))), counters_(counters), is_looped_(is_looped) {
  if (frames_.size() == 1) return;
  const ConstBytes head = burst.front().bytes().first(kPlainHeadBytes);
  unpadded_bytes_ = burst.front().size() - kIcrcBytes - pad_bytes_in_bth(&head[kBthInFrame]);
  constant_crc_ =
      begin_icrc(head.subspan(kEthernetBytes)) ^ crc_term_of_run(head.data() + head.size());
}

Packet RxRun::pop() { return std::move(std::exchange(frames_, frames_.subspan(1)).front()); }

bool RxRun::advance(RxPacket& packet) {
  if (!can_advance()) return false;
  if (!is_looped_) {
    const ConstBytes body = body_of(frames_.front());
    if (!ends_in(body, extend_crc(constant_crc_ ^ crc_term_of_run(body.data()), body)))
      return false;
    // This counts the previous frame. `receive_burst` counts the last.
    ++counters_.received.used;
  }
  step(packet);
  return true;
}

Packet RxRun::advance_adding(Envelope& envelope, ConstBytes sum) {
  if (!can_advance()) return {};
  Packet frame = pop();
  const Bytes body = body_of(frame);
  const uint32_t crc =
      extend_crc_adding(constant_crc_ ^ crc_term_of_run(body.data()), body, sum.data());
  ++counters_.received.used;
  if (!ends_in(body, crc)) {
    counters_.drop(Drop::kBadIcrc);
    return {};
  }
  step(envelope);
  frame.narrow(kPlainHeadBytes, sum.size());
  return frame;
}

void RxRun::step(Envelope& envelope) {
  ++counters_.lane_frames;
  ++counters_.fast_path_frames;
  envelope.ack_request = false;
  envelope.psn = (envelope.psn + 1) & kLow24Bits;
  ++envelope.header.chunk;
}

void RxRun::step(RxPacket& packet) {
  step(packet.envelope);
  const ConstBytes frame = frames_.front().bytes();
  const size_t trailer_size = packet.sealed.trailer.size();
  const size_t payload_end = unpadded_bytes_ - trailer_size;
  if (packet.sealed) {
    packet.sealed = {frame.first(kPlainHeadBytes).last(kCoveredHeadBytes),
                     frame.subspan(payload_end, trailer_size)};
  }
  packet.payload = std::move(frames_.front());
  frames_ = frames_.subspan(1);
  packet.payload.narrow(kPlainHeadBytes, payload_end - kPlainHeadBytes);
}

}  // namespace weir
