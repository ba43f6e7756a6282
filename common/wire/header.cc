#include "common/wire/header.h"

#include <algorithm>
#include <bit>

namespace weir {
namespace {

constexpr uint32_t kMagic = 0x57454952;  // "WEIR"
constexpr size_t kMaxPadBytes = 3;
constexpr uint8_t kDeclinesResultBit = 1;
constexpr uint8_t kForgivableBit = 2;
constexpr uint8_t kLeftOutBit = 4;
constexpr unsigned kSealingShift = 3;
constexpr uint8_t kSealingBits = 3 << kSealingShift;
constexpr uint8_t kKnownFlags = kDeclinesResultBit | kForgivableBit | kLeftOutBit | kSealingBits;
constexpr uint8_t kReproducibleBit = 1;
constexpr uint8_t kMissingIsZeroBit = 2;
constexpr uint8_t kByHostBit = 4;
constexpr uint8_t kTrueMeanBit = 8;
constexpr uint8_t kKnownModes = kReproducibleBit | kMissingIsZeroBit | kByHostBit | kTrueMeanBit;

// The byte offset of each field.
constexpr size_t kVersionAt = 4;
constexpr size_t kKindAt = 5;
constexpr size_t kFlagsAt = 6;
constexpr size_t kGenerationAt = 7;
constexpr size_t kEpochCounterAt = 8;
constexpr size_t kEpochControllerAt = 12;
constexpr size_t kLaneAt = 14;
constexpr size_t kAckPsnAt = 16;
constexpr size_t kAckBitsAt = 20;
constexpr size_t kChunkAt = 28;
constexpr size_t kCreditAt = 32;
constexpr size_t kWatermarkAt = 36;
constexpr size_t kCollectiveAt = 40;
constexpr size_t kCountAt = 44;
constexpr size_t kCollectiveKindAt = 52;
constexpr size_t kTypeAt = 53;
constexpr size_t kOpAt = 54;
constexpr size_t kModeAt = 55;
constexpr size_t kRootAt = 56;
constexpr size_t kToleranceAt = 58;
constexpr size_t kContributorsAt = 62;
constexpr size_t kReplayStateAt = 64;
constexpr size_t kPortionAt = 65;
constexpr size_t kTenantAt = 66;
constexpr size_t kCongestionEchoAt = 68;
constexpr size_t kSenderAt = 70;
constexpr size_t kClassAt = 72;
constexpr size_t kAckClassAt = 73;

constexpr uint8_t bit_if(bool condition, uint8_t bit) { return condition ? bit : 0; }

bool is_known(Kind kind) {
  return (kind >= Kind::kContribution && kind <= Kind::kMark) ||
         (kind >= Kind::kControl && kind <= Kind::kRefusal);
}

}  // namespace

std::optional<Drop> parse_header(ConstBytes body, Header& header) {
  const uint8_t* const at = body.data();
  if (body.size() <= kVersionAt || load_be<uint32_t>(at) != kMagic) return Drop::kNotWeir;
  if (at[kVersionAt] != kProtocolVersion) return Drop::kWrongVersion;
  if (body.size() < kHeaderBytes) return Drop::kMalformed;
  header.kind = Kind{at[kKindAt]};
  header.epoch = {load_be<uint32_t>(at + kEpochCounterAt),
                  load_be<uint16_t>(at + kEpochControllerAt)};
  header.lane = load_be<uint16_t>(at + kLaneAt);
  header.ack_psn = load_be<uint32_t>(at + kAckPsnAt);
  header.ack_bits = load_be<uint64_t>(at + kAckBitsAt);
  header.chunk = load_be<uint32_t>(at + kChunkAt);
  header.credit = load_be<uint32_t>(at + kCreditAt);
  header.watermark = load_be<uint32_t>(at + kWatermarkAt);
  header.collective = load_be<uint32_t>(at + kCollectiveAt);
  header.signature.count = load_be<uint64_t>(at + kCountAt);
  header.signature.kind = CollectiveKind{at[kCollectiveKindAt]};
  header.signature.type = DataType{at[kTypeAt]};
  header.signature.op = Op{at[kOpAt]};
  header.signature.reproducible = (at[kModeAt] & kReproducibleBit) != 0;
  header.signature.by_host = (at[kModeAt] & kByHostBit) != 0;
  header.signature.true_mean = (at[kModeAt] & kTrueMeanBit) != 0;
  header.signature.root = load_be<uint16_t>(at + kRootAt);
  header.signature.tolerance = load_be<uint32_t>(at + kToleranceAt);
  header.signature.missing =
      (at[kModeAt] & kMissingIsZeroBit) != 0 ? Missing::kZero : Missing::kRescale;
  header.contributors = load_be<uint16_t>(at + kContributorsAt);
  header.declines_result = (at[kFlagsAt] & kDeclinesResultBit) != 0;
  header.sender = load_be<uint16_t>(at + kSenderAt);
  header.is_forgivable = (at[kFlagsAt] & kForgivableBit) != 0;
  header.is_left_out = (at[kFlagsAt] & kLeftOutBit) != 0;
  header.congestion_echo = load_be<uint16_t>(at + kCongestionEchoAt);
  header.traffic = TrafficClass{at[kClassAt]};
  header.ack_class = TrafficClass{at[kAckClassAt]};
  header.generation = at[kGenerationAt];
  header.replay_state = ReplayState{at[kReplayStateAt]};
  header.portion = Portion{at[kPortionAt]};
  header.sealing = static_cast<Sealing>((at[kFlagsAt] & kSealingBits) >> kSealingShift);
  header.tenant = TenantId{load_be<uint16_t>(at + kTenantAt)};
  // A flag or mode that this version does not know would change what the payload means.
  const bool understood = (at[kFlagsAt] & ~kKnownFlags) == 0 && (at[kModeAt] & ~kKnownModes) == 0 &&
                          at[kClassAt] < kTrafficClasses && at[kAckClassAt] < kTrafficClasses &&
                          header.replay_state <= ReplayState::kSettled &&
                          header.portion <= Portion::kWide;
  if (!understood || !is_known(header.kind) || !header.signature.is_valid()) {
    return Drop::kMalformed;
  }
  return {};
}

std::optional<uint16_t> lane_in(ConstBytes body) {
  if (body.size() < kHeaderBytes || Kind{body[kKindAt]} >= Kind::kControl) return {};
  return load_be<uint16_t>(&body[kLaneAt]);
}

void write_header(uint8_t* to, const Header& header, TenantId tenant) {
  store_be(to, kMagic);
  to[kVersionAt] = kProtocolVersion;
  store(to + kKindAt, header.kind);
  to[kFlagsAt] = bit_if(header.declines_result, kDeclinesResultBit) |
                 bit_if(header.is_forgivable, kForgivableBit) |
                 bit_if(header.is_left_out, kLeftOutBit) |
                 static_cast<uint8_t>(static_cast<unsigned>(header.sealing) << kSealingShift);
  store_be(to + kEpochCounterAt, header.epoch.counter);
  store_be(to + kEpochControllerAt, header.epoch.controller);
  store_be(to + kLaneAt, header.lane);
  store_be(to + kAckPsnAt, header.ack_psn);
  store_be(to + kAckBitsAt, header.ack_bits);
  store_be(to + kChunkAt, header.chunk);
  store_be(to + kCreditAt, header.credit);
  store_be(to + kWatermarkAt, header.watermark);
  store_be(to + kCollectiveAt, header.collective);
  store_be(to + kCountAt, header.signature.count);
  store(to + kCollectiveKindAt, header.signature.kind);
  store(to + kTypeAt, header.signature.type);
  store(to + kOpAt, header.signature.op);
  to[kModeAt] = bit_if(header.signature.reproducible, kReproducibleBit) |
                bit_if(header.signature.missing == Missing::kZero, kMissingIsZeroBit) |
                bit_if(header.signature.by_host, kByHostBit) |
                bit_if(header.signature.true_mean, kTrueMeanBit);
  store_be(to + kRootAt, header.signature.root);
  store_be(to + kContributorsAt, header.contributors);
  store_be(to + kToleranceAt, header.signature.tolerance);
  store_be(to + kCongestionEchoAt, header.congestion_echo);
  store_be(to + kSenderAt, header.sender);
  store(to + kClassAt, header.traffic);
  store(to + kAckClassAt, header.ack_class);
  to[kGenerationAt] = header.generation;
  store(to + kReplayStateAt, header.replay_state);
  store(to + kPortionAt, header.portion);
  store_be(to + kTenantAt, static_cast<uint16_t>(tenant));
}

size_t payload_bytes_for(size_t mtu) {
  constexpr size_t kOverheadBytes = kIpv4Bytes + kUdpBytes + kBthBytes + kHeaderBytes +
                                    trailer_bytes(Sealing::kGroup) + kMaxPadBytes + kIcrcBytes;
  return std::min(kMaxPayloadBytes, std::bit_floor(mtu - kOverheadBytes));
}

}  // namespace weir
