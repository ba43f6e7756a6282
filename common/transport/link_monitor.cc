#include "common/transport/link_monitor.h"

#include <algorithm>

namespace weir {
namespace {

uint64_t hash_of(LinkRecord record) {
  return record.changes == 0 ? 0 : Random(uint64_t{record.end} << 32 | record.changes).next();
}

// A host with one link sends none: there is no other path to it, and its ranks have heartbeats.
bool sends_hellos(const Graph& graph, const DirectedLink& link) {
  if (!graph.is_routed() || link.from == graph.outside() || link.to == graph.outside())
    return false;
  return graph.is_switch(link.from) || graph.links_from(link.from).size() > 1;
}

}  // namespace

bool LinkRecords::merge(LinkRecord record) {
  if (record.changes <= record_of(record.end).changes) return false;
  set(record);
  return true;
}

void LinkRecords::forget(uint32_t end) {
  set({end, 0});
  changes_.erase(end);
}

void LinkRecords::set(LinkRecord record) {
  digest_ ^= hash_of(record_of(record.end)) ^ hash_of(record);
  changes_[record.end] = record.changes;
  topology_.set_link_up(record.end / 2, is_up(record.end) && is_up(record.end ^ 1U));
}

LinkRecord LinkRecords::record_of(uint32_t end) const {
  const auto found = changes_.find(end);
  return {end, found == changes_.end() ? 0 : found->second};
}

LinkMonitor::LinkMonitor(Topology topology, NodeId self, Duration timeout, Ports& ports,
                         KeyProvider* key_provider)
    : records_(std::move(topology)),
      self_(self),
      hello_interval_(timeout / kMaxMissedHellos),
      ports_(ports),
      key_provider_(key_provider),
      controller_(find_controller()) {
  const Graph& graph = records_.topology().graph();
  for (const DirectedLink& link : graph.links_from(self)) {
    neighbours_.push_back({.link = link,
                           .gets_hellos = sends_hellos(graph, link),
                           .sends_hellos = sends_hellos(graph, graph.reverse_of(link))});
  }
  next_tick_ = std::ranges::any_of(neighbours_, &Neighbour::gossips) ? Time() : kNever;
}

std::optional<bool> LinkMonitor::hears(PortId port) const {
  const Neighbour& neighbour = neighbours_[index_of(port)];
  if (!neighbour.sends_hellos) return {};
  return neighbour.has_sent_hello && !neighbour.is_silent;
}

void LinkMonitor::receive(PortId port, const Ethernet& ethernet, ConstBytes frame) {
  if (key_provider_ != nullptr) return ports_.counters().drop(Drop::kUnsealed);
  take_hello(port, frame.subspan(ethernet.size()));
}

void LinkMonitor::receive(const RxPacket& packet) {
  const PortId port = packet.reply_route.port;
  Neighbour& sender = neighbours_[index_of(port)];
  const Salt before = std::exchange(sender.salt, packet.sealed.seal().sender);
  if (before != kNoSalt && before != sender.salt && !topology().is_switch(self_))
    forget_remote_records();
  take_hello(port, packet.payload.bytes());
}

// With keys, a host is trusted only about its own links, since one tenant may control it.
bool LinkMonitor::is_trusted(const Neighbour& sender, LinkRecord record) const {
  return key_provider_ == nullptr || topology().is_switch(sender.link.to) ||
         owner_of(record.end) == sender.link.to;
}

// A restarted neighbour does not trust a host's records of other nodes, so the host drops them too.
void LinkMonitor::forget_remote_records() {
  for (const auto& [end, changes] : std::map(records_.changes())) {
    if (owner_of(end) != self_) records_.forget(end);
  }
  controller_ = find_controller();
}

void LinkMonitor::take_hello(PortId port, ConstBytes body) {
  Neighbour& sender = neighbours_[index_of(port)];
  LinkHello hello;
  std::optional<Drop> fault = parse_hello(body, hello);
  if (!fault) fault = check_hello(sender, hello);
  if (fault) return ports_.counters().drop(*fault);

  sender.missed = 0;
  sender.has_sent_hello = true;
  sender.is_silent = !sender.has_carrier;
  for (const LinkRecord record : hello.records()) {
    if (is_trusted(sender, record)) learn(record, port);
  }
  // After a restart, other nodes hold newer, perhaps wrong, records of this node's ends. Fix those.
  if (hello.count > 0) {
    for (const Neighbour& neighbour : neighbours_) publish(neighbour);
  }
  publish(sender);
  sender.needs_all = hello.digest != records_.digest();
}

std::optional<Drop> LinkMonitor::check_hello(const Neighbour& sender,
                                             const LinkHello& hello) const {
  const auto is_unknown = [&](const LinkRecord& record) {
    return record.end / 2 >= topology().graph().link_count();
  };
  const bool fits = sender.gossips() && hello.end == (sender.own_end() ^ 1U) &&
                    std::ranges::none_of(hello.records(), is_unknown);
  if (fits) return {};
  return Drop::kMiswired;
}

void LinkMonitor::learn(LinkRecord record, std::optional<PortId> from) {
  const uint64_t version = topology().version();
  if (records_.merge(record)) updates_.push_back({record.end, from});
  if (topology().version() != version) controller_ = find_controller();
}

void LinkMonitor::publish(const Neighbour& neighbour) {
  const uint32_t end = neighbour.own_end();
  if (records_.is_up(end) != neighbour.is_silent) return;
  learn({end, records_.record_of(end).changes + 1}, {});
}

// A link that returns is up again only with its next hello.
void LinkMonitor::read_link_status() {
  for (Neighbour& neighbour : neighbours_) {
    if (!neighbour.sends_hellos) continue;
    neighbour.has_carrier = ports_.is_link_up(neighbour.link.port);
    neighbour.is_silent |= neighbour.has_sent_hello && !neighbour.has_carrier;
    publish(neighbour);
  }
}

void LinkMonitor::count_missed_hello(Neighbour& neighbour) {
  if (!neighbour.sends_hellos || neighbour.is_silent || ++neighbour.missed <= kMaxMissedHellos)
    return;
  neighbour.is_silent = true;
  publish(neighbour);
}

// Reachability is symmetric, and testing it towards this node needs only one routing table.
NodeId LinkMonitor::find_controller() const {
  for (uint16_t index = 0; index < static_cast<uint16_t>(topology().graph().switch_count());
       ++index) {
    if (topology().is_reachable(NodeId{index}, self_)) return NodeId{index};
  }
  return {};
}

Time LinkMonitor::send_hellos(Time now) {
  const bool is_tick = now >= next_tick_;
  if (is_tick) {
    next_tick_ = now + hello_interval_;
    for (Neighbour& neighbour : neighbours_) count_missed_hello(neighbour);
  }
  for (Neighbour& neighbour : neighbours_) {
    if (neighbour.gossips()) send_to(neighbour, is_tick);
  }
  updates_.clear();
  return next_tick_;
}

// The full set of records is sent only on a tick, so neighbours that disagree cannot cause a storm.
void LinkMonitor::send_to(Neighbour& neighbour, bool is_tick) {
  LinkHello hello{.end = neighbour.own_end(), .digest = records_.digest()};
  const auto flush = [&] {
    const DirectedLink& link = neighbour.link;
    key_provider_ != nullptr
        ? send_hello(ports_, link.port, *key_provider_, topology().address_of(link.to).ip, hello)
        : send_hello(ports_, link.port, topology().address_of(self_).mac, hello);
    hello.count = 0;
  };
  const auto add = [&](LinkRecord record) {
    if (hello.count == kMaxHelloRecords) flush();
    hello.room[hello.count++] = record;
  };
  const bool sends_all = is_tick && std::exchange(neighbour.needs_all, false);
  if (sends_all) {
    for (const auto& [end, changes] : records_.changes()) add({end, changes});
  } else {
    for (const Update& update : updates_) {
      if (update.from != neighbour.link.port) add(records_.record_of(update.end));
    }
  }
  if (hello.count > 0 || sends_all || (is_tick && neighbour.gets_hellos)) flush();
}

}  // namespace weir
