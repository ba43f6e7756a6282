#include "common/transport/l2_translator.h"

#include <numeric>

#include "common/wire/arp.h"
#include "common/wire/link_local.h"

namespace weir {
namespace {

constexpr uint16_t kVlanIdMask = 0xfff;
constexpr unsigned kPriorityShift = 13;
constexpr Mac kBroadcast{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

struct IpPair {
  Ipv4 source;
  Ipv4 destination;
};

bool is_ipv4(const Ethernet& ethernet, ConstBytes body) {
  return ethernet.type == kEtherTypeIpv4 && body.size() >= kIpv4Bytes;
}

std::optional<Arp> arp_in(const Ethernet& ethernet, ConstBytes body) {
  return ethernet.type == kEtherTypeArp ? parse_arp(body) : std::nullopt;
}

std::optional<IpPair> ip_pair_of(const Ethernet& ethernet, ConstBytes body) {
  if (is_ipv4(ethernet, body))
    return IpPair{Ipv4{load_be<uint32_t>(&body[12])}, Ipv4{load_be<uint32_t>(&body[16])}};
  if (const auto arp = arp_in(ethernet, body)) return IpPair{arp->sender.ip, arp->target.ip};
  return {};
}

uint8_t dscp_in(ConstBytes ip) { return ip[1] >> 2; }

void set_dscp(Bytes ip, uint8_t dscp) {
  if (dscp == dscp_in(ip)) return;
  rewrite_ipv4_word(ip.data(), 0,
                    static_cast<uint16_t>(ip[0] << 8 | dscp << 2 | (ip[1] & kEcnMask)));
}

// Writes the Ethernet header, tagged or not, just before the body, and returns the whole frame.
Bytes prepend_header(Bytes body, const Ethernet& ethernet) {
  const Bytes frame{body.data() - ethernet.size(), body.size() + ethernet.size()};
  write_ethernet(frame.data(), ethernet);
  return frame;
}

}  // namespace

L2Translator::L2Translator(Segment segment, const Mac& device_mac, size_t queues)
    : segment_(std::move(segment)), device_mac_(device_mac), neighbours_(segment_, queues) {
  std::iota(to_wire_.begin(), to_wire_.end(), 0);
  // Unknown DSCPs map to lossy, so that a frame that the network re-marked gains no better class.
  from_wire_.fill(dscp_of(TrafficClass::kLossy));
  for (size_t traffic = 0; traffic < kTrafficClasses; ++traffic) {
    const uint8_t standard = dscp_of(static_cast<TrafficClass>(traffic));
    to_wire_[standard] = segment_.l2().dscp[traffic];
    from_wire_[to_wire_[standard]] = standard;
  }
}

L2Verdict L2Translator::outbound(size_t queue, Bytes& frame) {
  auto ethernet = parse_ethernet(frame);
  if (!ethernet) return L2Verdict::kPass;
  if (ethernet->vlan) return L2Verdict::kForeignVlan;
  const Bytes body = frame.subspan(ethernet->size());
  const bool uses_arp = segment_.l2().uses_arp;
  if (is_link_local(ethernet->destination)) {
    if (uses_arp) ethernet->source = device_mac_;
  } else {
    if (uses_arp && !use_real_macs(queue, *ethernet, body)) return L2Verdict::kUnresolved;
    ethernet->vlan = tag_for(is_ipv4(*ethernet, body) ? dscp_in(body) : 0);
  }
  if (is_weir(*ethernet, body)) set_dscp(body, to_wire_[dscp_in(body)]);
  frame = prepend_header(body, *ethernet);
  return L2Verdict::kPass;
}

L2Verdict L2Translator::inbound(size_t queue, Bytes& frame) {
  auto ethernet = parse_ethernet(frame);
  if (!ethernet) return L2Verdict::kPass;  // the engine counts it as malformed
  const Bytes body = frame.subspan(ethernet->size());
  const bool stays_on_link = is_link_local(ethernet->destination);
  const uint16_t vlan = ethernet->vlan.value_or(0) & kVlanIdMask;
  if (vlan != (stays_on_link ? 0 : segment_.l2().vlan.value_or(0))) return L2Verdict::kForeignVlan;
  if (segment_.l2().uses_arp && !use_file_macs(queue, *ethernet, body)) return L2Verdict::kTaken;
  if (is_weir(*ethernet, body)) set_dscp(body, from_wire_[dscp_in(body)]);
  ethernet->vlan.reset();
  frame = prepend_header(body, *ethernet);
  return L2Verdict::kPass;
}

// A switch also uses its device's MAC for the nodes behind it, which makes it their ARP proxy.
bool L2Translator::use_real_macs(size_t queue, Ethernet& ethernet, Bytes body) {
  const auto ips = ip_pair_of(ethernet, body);
  if (!ips) return true;
  const Station* const to = find_node(ips->destination);
  if (to != nullptr && to->address.mac == ethernet.destination) {
    const std::optional<Mac>& mac = neighbours_.mac_for(queue, *to);
    if (!mac) return false;
    ethernet.destination = *mac;
  }
  const Station* const from = find_node(ips->source);
  if (from == nullptr || from->address.mac != ethernet.source) return true;
  ethernet.source = device_mac_;
  if (auto arp = arp_in(ethernet, body)) {
    arp->sender.mac = device_mac_;
    write_arp(body.data(), *arp);
  }
  return true;
}

// Returns false if it consumed the frame. ARP requests pass on to the engine, which answers them.
bool L2Translator::use_file_macs(size_t queue, Ethernet& ethernet, Bytes body) {
  if (const auto arp = arp_in(ethernet, body)) {
    const Station* const sender = segment_.find(arp->sender.ip);
    if (sender != nullptr && !arp->sender.mac.is_group()) {
      neighbours_.learn(queue, *sender, arp->sender.mac);
      const bool is_our_answer = arp->is_reply && arp->target.ip == segment_.self().address.ip;
      if (is_our_answer || arp->target.ip == arp->sender.ip) return false;
    }
  }
  const auto ips = ip_pair_of(ethernet, body);
  const Station* const from = ips ? find_node(ips->source) : nullptr;
  if (from != nullptr) ethernet.source = from->address.mac;
  if (ethernet.destination == device_mac_) {
    const Station* const to = ips ? find_node(ips->destination) : nullptr;
    ethernet.destination = (to != nullptr ? *to : segment_.self()).address.mac;
  }
  return true;
}

const Station* L2Translator::find_node(Ipv4 ip) const {
  const Station* const station = segment_.find(ip);
  return station != nullptr && station->is_node ? station : nullptr;
}

// Weir's frames have no IP options.
bool L2Translator::is_weir(const Ethernet& ethernet, ConstBytes body) const {
  return ethernet.type == kEtherTypeIpv4 && body.size() >= kIpv4Bytes + kUdpBytes &&
         body[0] == 0x45 && body[9] == kProtocolUdp &&
         load_be<uint16_t>(&body[kIpv4Bytes + 2]) == segment_.udp_port();
}

// The PCP comes from the standard DSCP, because pause frames name that priority.
std::optional<uint16_t> L2Translator::tag_for(uint8_t standard_dscp) const {
  const auto& vlan = segment_.l2().vlan;
  if (!vlan) return {};
  return static_cast<uint16_t>(standard_dscp / 8 << kPriorityShift | *vlan);
}

void L2Translator::write_arp_request(uint8_t* frame, const ArpRequest& question) const {
  const Ethernet ethernet{question.to.value_or(kBroadcast), device_mac_,
                          tag_for(dscp_of(TrafficClass::kControl)), kEtherTypeArp};
  std::memset(frame, 0, kMinFrameBytes);
  write_ethernet(frame, ethernet);
  write_arp(frame + ethernet.size(), {.sender = {device_mac_, segment_.self().address.ip},
                                      .target = {.ip = question.target}});
}

}  // namespace weir
