#include "switch/datapath/marking.h"

namespace weir {
namespace {

// Returns 0 if the frame has no IPv4 header.
size_t ip_offset(ConstBytes frame) {
  const auto ethernet = parse_ethernet(frame);
  const bool has_one =
      ethernet && ethernet->type == kEtherTypeIpv4 && frame.size() >= ethernet->size() + kIpv4Bytes;
  return has_one ? ethernet->size() : 0;
}

bool set_ecn_ce(Bytes frame) {
  const size_t offset = ip_offset(frame);
  if (offset == 0) return false;
  uint8_t* const ip = &frame[offset];
  const unsigned ecn = ip[1] & kEcnMask;
  if (ecn == 0 || ecn == kEcnMask) return false;
  rewrite_ipv4_word(ip, 0, load_be<uint16_t>(ip) | kEcnMask);
  return true;
}

}  // namespace

TrafficClass classify(ConstBytes frame, FlowControl setting) {
  const size_t offset = ip_offset(frame);
  const unsigned dscp = offset == 0 ? 0 : frame[offset + 1] >> 2;
  if (dscp == dscp_of(TrafficClass::kControl)) return TrafficClass::kControl;
  return class_for_data(setting, dscp != dscp_of(TrafficClass::kLossless));
}

bool EcnMarker::maybe_mark(Bytes frame, uint64_t queued_bytes) {
  if (queued_bytes <= least_) return false;
  const double fullness =
      static_cast<double>(queued_bytes - least_) / static_cast<double>(most_ - least_);
  return random_.chance(fullness) && set_ecn_ce(frame);
}

}  // namespace weir
