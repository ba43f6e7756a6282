#include "common/transport/rx_auth.h"

#include "common/base/check.h"
#include "common/wire/hello.h"

namespace weir {

RxAuth::RxAuth(const Fabric& fabric, const Graph& graph, const Node& self, const Secrets& secrets)
    : graph_(graph),
      address_(self.address),
      udp_port_(fabric.udp_port),
      has_keys_(fabric.has_keys()),
      is_switch_(fabric.find_switch(self.name) != nullptr),
      keyring_(fabric, secrets),
      refusals_(has_keys_ ? fabric.tenants.size() + 1 : 1) {}

TenantKey& RxAuth::key_of(TenantId tenant) {
  TenantKey* const key = keyring_.find(tenant);
  check(key != nullptr, "a node serves only the tenants whose keys it holds");
  return *key;
}

TenantKey* RxAuth::key_for(Ipv4 peer, TenantId tenant, Kind kind) {
  TenantKey* const own = keyring_.find(tenant);
  if (own == nullptr || kind < Kind::kControl || !is_switch_) return own;
  const auto node = graph_.node_of(peer);
  return node && graph_.is_switch(*node) ? keyring_.between_switches() : own;
}

bool RxAuth::admit(Ports& ports, RxPacket& packet) {
  const Header& header = packet.envelope.header;
  packet.reply_route.key_provider = key_provider();
  packet.reply_route.tenant = header.tenant;
  if (packet.is_looped) return true;
  if (packet.is_link_local() && !is_from_neighbour(packet)) {
    ports.counters().drop(Drop::kMiswired);
  } else if (header.kind == Kind::kRefusal) {
    note_refusal(ports, packet);
  } else if (const auto refusal = find_refusal(packet)) {
    refuse(ports, packet, *refusal);
  } else if (packet.is_link_local() != (has_keys_ && header.kind == Kind::kHello) ||
             (!has_keys_ && (header.kind == Kind::kHello || header.tenant != kNoTenant))) {
    ports.counters().drop(Drop::kMalformed);
  } else {
    return header.kind < Kind::kControl || open(ports, packet);
  }
  return false;
}

bool RxAuth::is_from_neighbour(const RxPacket& packet) const {
  const auto links = graph_.links_from(graph_.node_of(address_.ip).value());
  const size_t port = index_of(packet.reply_route.port);
  return port < links.size() && graph_.node_of(packet.reply_route.remote.ip) == links[port].to;
}

std::optional<Refusal> RxAuth::find_refusal(const RxPacket& packet) {
  if (!has_keys_) return packet.sealed ? std::optional(Refusal::kHasNoKeys) : std::nullopt;
  if (!packet.sealed) return Refusal::kNeedsKeys;
  const Header& header = packet.envelope.header;
  const Ipv4 peer = packet.reply_route.remote.ip;
  if (peer == address_.ip || (header.kind >= Kind::kControl && !graph_.node_of(peer)))
    return Refusal::kStranger;
  const TenantKey* const key = key_for(peer, header.tenant, header.kind);
  if (key == nullptr) return Refusal::kLacksKey;
  if (key->id() != packet.sealed.seal().key_id) return Refusal::kWrongKey;
  return {};
}

// A refusal is about as short as any frame that triggers it, so it is no use for amplification.
void RxAuth::refuse(Ports& ports, const RxPacket& packet, Refusal refusal) const {
  ports.counters().drop(refusal == Refusal::kNeedsKeys ? Drop::kUnsealed : Drop::kWrongKey);
  if (packet.envelope.header.kind < Kind::kControl || packet.reply_route.remote.ip == address_.ip)
    return;
  const std::array reason{static_cast<uint8_t>(refusal)};
  send_frame(ports, packet.reply_route, {.header = {.kind = Kind::kRefusal}}, reason);
}

void RxAuth::note_refusal(Ports& ports, const RxPacket& packet) {
  const Route& from = packet.reply_route;
  if (packet.payload.size() != 1 || Refusal{*packet.payload.data()} > Refusal::kStranger ||
      index_of(from.tenant) >= refusals_.size()) {
    return ports.counters().drop(Drop::kMalformed);
  }
  if (!packet.is_link_local()) {
    refusals_[index_of(from.tenant)] = {from.remote.ip, Refusal{*packet.payload.data()}};
  } else if (const auto link = link_tenants_.find(from.remote.ip);
             link != link_tenants_.end() && link->second == from.tenant) {
    link->second = keyring_.next_held(from.tenant).value_or(from.tenant);
    // Retry at once with the next key, but not after wrapping: the ends may have no key in common.
    if (link->second > from.tenant) send_hello(ports, from.port, from.remote.ip, {});
  }
}

std::optional<Refusal> RxAuth::refusal_by(Ipv4 peer, TenantId tenant) const {
  const auto& latest = refusals_.at(index_of(tenant));
  return latest && latest->first == peer ? std::optional(latest->second) : std::nullopt;
}

bool RxAuth::open(Ports& ports, RxPacket& packet) {
  const Header& header = packet.envelope.header;
  const Ipv4 peer = packet.reply_route.remote.ip;
  if (has_keys_) {
    auto pairing = pairings_.find({peer, header.tenant, header.kind});
    if (pairing == pairings_.end()) {
      TenantKey& key = *key_for(peer, header.tenant, header.kind);
      // Verify a copy before allocating state, because the pairing decrypts the original.
      if (!CopyOpener(key).open(header, packet.sealed, packet.payload.bytes())) {
        ports.counters().drop(Drop::kBadTag);
        return false;
      }
      pairing = pairings_.try_emplace({peer, header.tenant, header.kind}, key, header.kind).first;
    }
    if (!pairing->second.receive(ports, packet)) return false;
  }
  if (refusal_by(peer, header.tenant)) refusals_[index_of(header.tenant)].reset();
  return true;
}

void RxAuth::send_control(Ports& ports, const Route& route, ConstBytes message) {
  send(ports, route, Kind::kControl, message);
}

void RxAuth::send_hello(Ports& ports, PortId port, Ipv4 neighbour, ConstBytes hello) {
  const auto first = keyring_.next_held(kNoTenant);
  if (!first) return;
  const Route route{.port = port,
                    .local = address_,
                    .remote = {kHelloAddress, neighbour},
                    .udp_port = udp_port_,
                    .key_provider = this,
                    .tenant = link_tenants_.try_emplace(neighbour, *first).first->second};
  send(ports, route, Kind::kHello, hello);
}

void RxAuth::send(Ports& ports, const Route& route, Kind kind, ConstBytes message) {
  TenantKey* const key = key_for(route.remote.ip, route.tenant, kind);
  check(key != nullptr, "a node speaks only for the tenants whose keys it holds");
  pairings_.try_emplace({route.remote.ip, route.tenant, kind}, *key, kind)
      .first->second.send(ports, route, message);
}

}  // namespace weir
