#include "switch/queue/marking.h"

namespace weir {
namespace {

// 0 if the frame has no IPv4 header.
size_t ip_offset(ConstBytes frame) {
  const auto ethernet = parse_ethernet(frame);
  const bool has_one =
      ethernet && ethernet->type == kEtherTypeIpv4 && frame.size() >= ethernet->size() + kIpv4Bytes;
  return has_one ? ethernet->size() : 0;
}

// The checksum is adjusted (RFC 1624) and not made afresh, so a damaged header stays damaged.
bool mark(Bytes frame) {
  const size_t offset = ip_offset(frame);
  if (offset == 0) return false;
  uint8_t* const ip = &frame[offset];
  const unsigned rise = kEcnMask - (ip[1] & kEcnMask);
  if (rise == 0 || rise == kEcnMask) return false;
  ip[1] |= kEcnMask;
  const uint32_t sum = static_cast<uint16_t>(~load_be<uint16_t>(ip + 10)) + rise;
  store_be(ip + 10, static_cast<uint16_t>(~(sum + (sum >> 16))));
  return true;
}

}  // namespace

TrafficClass classify(ConstBytes frame, FlowControl setting) {
  const size_t offset = ip_offset(frame);
  const unsigned dscp = offset == 0 ? 0 : frame[offset + 1] >> 2;
  if (dscp == dscp_of(TrafficClass::kControl)) return TrafficClass::kControl;
  return class_for_data(setting, dscp != dscp_of(TrafficClass::kLossless));
}

bool Marker::consider(Bytes frame, uint64_t queued_bytes) {
  if (queued_bytes <= least_) return false;
  const double fullness =
      static_cast<double>(queued_bytes - least_) / static_cast<double>(most_ - least_);
  return random_.chance(fullness) && mark(frame);
}

}  // namespace weir
