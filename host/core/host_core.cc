#include "host/core/host_core.h"

#include <algorithm>

#include "common/base/turns.h"
#include "common/route/cut_off.h"

namespace weir {
namespace {

size_t place_of(QueuePair queue_pair) { return index_of(queue_pair) / kQueuePairsPerRank; }

}  // namespace

HostCore::HostCore(const Fabric& fabric, const Topology& topology, const Host& self, uint64_t seed,
                   Ports& ports, const Secrets& secrets)
    : fabric_(fabric),
      gate_(fabric, topology.graph(), self, secrets),
      state_{{fabric, topology, self, ports, gate_.guard()},
             {.host = self.name,
              .controller = fabric.title_of(fabric.controller()),
              .mtu = fabric.mtu,
              .switches = fabric.switches.size(),
              .nodes = topology.graph().node_count(),
              .gate = &gate_},
             Pool(pool_limits(fabric, self)),
             {fabric, state_.pool, state_.network, true}},
      endpoint_(self.address, fabric.udp_port, state_.network, state_.network.chooser(),
                state_.network.loopback()),
      random_(seed) {
  state_.uplink.route = state_.network.route_to(fabric.controller().address);
  if (fabric.controller().name == self.name) {
    Network& network = state_.network;
    controller_.emplace(fabric_, self,
                        Nodes{network.links().topology(), network.router(), network.links().self(),
                              state_.stages, network, gate_});
  }
}

void HostCore::follow_controller() {
  const Topology& topology = state_.network.links().topology();
  if (std::exchange(topology_version_, topology.version()) == topology.version()) return;
  const NodeId self = state_.network.links().self();
  state_.uplink.cut = explain_cut(topology, self, topology.address_of(self).ip);
  const NodeId controller = state_.network.links().controller();
  if (std::exchange(followed_, controller) == controller) return;
  const Switch& node = fabric_.switches[index_of(controller)];
  state_.uplink.controller = fabric_.title_of(node);
  state_.uplink.route = state_.network.route_to(node.address);
}

Member& HostCore::join(const JoinRequest& request, Time now) {
  const auto place =
      static_cast<size_t>(std::ranges::find(by_queue_pairs_, nullptr) - by_queue_pairs_.begin());
  by_queue_pairs_.resize(std::max(by_queue_pairs_.size(), place + 1));
  const control::Join join{.rank = request.rank,
                           .ranks = request.ranks,
                           .mtu = fabric_.mtu,
                           .queue_pair = data_queue_pair(place * kQueuePairsPerRank),
                           .tenant = request.tenant,
                           .job = request.job,
                           .host = state_.uplink.host,
                           .aggregators = request.aggregators,
                           .has_slots = state_.pool.has_room(request.tenant),
                           .stages = request.stages};
  members_.push_back(std::make_unique<Member>(
      join, fabric_.id_of(request.tenant).value_or(kNoTenant), Token{random_.next()},
      fabric_.weight_of(request.tenant), saturating_add(now, request.timeout), state_));
  by_queue_pairs_[place] = members_.back().get();
  if (auto reason = explain_no_key(request.tenant)) members_.back()->refuse(std::move(*reason));
  return *members_.back();
}

std::optional<std::string> HostCore::explain_no_key(const std::string& tenant) {
  const auto id = fabric_.id_of(tenant);
  if (!id) {
    return fmt::format(
        "this fabric admits only tenants with keys, and '{}' is none of them; choose one with "
        "WEIR_TENANT or --tenant, such as '{}'",
        tenant, fabric_.tenants.front().name);
  }
  if (!fabric_.has_keys() || gate_.holds_key_of(*id)) return {};
  return explain(Refusal::kLacksKey, "host " + state_.uplink.host, {}, tenant);
}

void HostCore::receive(PortId port, std::span<Packet> frames, Time now) {
  Counters& counters = state_.network.counters();
  for (Packet& frame : frames)
    counters.account_for([&] { receive_frame(port, std::move(frame), now); });
}

void HostCore::receive_frame(PortId port, Packet frame, Time now) {
  Counters& counters = state_.network.counters();
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return counters.drop(Drop::kMalformed);
  if (state_.network.take_link_frame(port, *ethernet, frame.bytes(), now)) return;
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) return counters.drop(Drop::kNotForUs);
  auto message = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!message || !gate_.admit(state_.network, *message)) return;
  if (message->envelope.header.kind == Kind::kHello)
    return state_.network.take_sealed_hello(*message);
  if (message->envelope.header.kind == Kind::kControl) return receive_control(*message, now);

  if (index_of(message->queue_pair) >= kFirstEdgeInAgent)
    return state_.stages.receive(*message, now);
  const size_t place = place_of(message->queue_pair);
  if (place >= by_queue_pairs_.size() || by_queue_pairs_[place] == nullptr) {
    return counters.drop(Drop::kStale);
  }
  const auto duty = static_cast<Duty>(index_of(message->queue_pair) % kQueuePairsPerRank);
  by_queue_pairs_[place]->receive(duty, *message, now);
}

void HostCore::receive_control(const Message& message, Time now) {
  Counters& counters = state_.network.counters();
  auto control = parse_control(message.payload.bytes(), message.reply_route.tenant);
  if (!control) return counters.drop(Drop::kMalformed);
  if (control->is_for_controller()) {
    return controller_ ? controller_->receive(*control, message.reply_route, now)
                       : counters.drop(Drop::kNotForUs);
  }
  if (control->is_for_aggregator()) return obey(*control, message.reply_route);
  if (message.reply_route.remote.ip == state_.uplink.route.remote.ip) {
    for (const auto& member : members_) {
      const Membership& membership = member->membership();
      if (membership.token() == control->token && membership.tenant() == control->tenant)
        return member->receive(*control);
    }
  }
  counters.drop(Drop::kStale);
}

// Any switch may have become the controller, perhaps before this host has heard of it.
void HostCore::obey(Control& control, const Route& reply_route) {
  Network& network = state_.network;
  const Topology& topology = network.links().topology();
  const auto sender = topology.node_of(reply_route.remote.ip);
  if (!sender || (!topology.is_switch(*sender) && *sender != network.links().controller()))
    return network.counters().drop(Drop::kStale);
  resolve_routes(control, network);
  send_control(network, reply_route, {control.token, state_.stages.obey(control)});
}

Time HostCore::transmit(Time now) {
  FixedQueue<Packet>& looped = state_.network.looped_frames();
  const size_t arrivals = looped.size();
  for (size_t i = 0; i < arrivals; ++i) receive_frame(state_.network.loopback(), looped.pop(), now);

  const uint32_t committed = state_.pool.committed();
  const Time next_tick = controller_ ? controller_->tick(now) : kNever;
  const Time for_links = state_.network.advance(now);
  follow_controller();
  // Credit bounds what ranks send. If stages went first, they could fill the port for good, and
  // starve the stages in other hosts that wait for these ranks.
  const Time for_members = transmit_for_members(now);
  const Time deadline = std::min({next_tick, for_links, for_members, state_.stages.transmit(now)});
  // Ranks have yet to hear what the looped frames brought, and a root may wait for freed slots.
  const bool has_more = arrivals > 0 || !looped.empty() || state_.pool.committed() != committed;
  return has_more ? now : deadline;
}

Time HostCore::transmit_for_members(Time now) {
  Time deadline = kNever;
  const uint64_t& sent = state_.network.counters().chunks_sent;
  take_turns(members_, sent, [&](const std::unique_ptr<Member>& member) {
    deadline = std::min(deadline, member->transmit(now));
    if (!member->can_be_forgotten()) return true;
    by_queue_pairs_[place_of(member->membership().request().queue_pair)] = nullptr;
    return false;
  });
  return deadline;
}

std::vector<JobStatus> HostCore::jobs() const {
  return controller_ ? controller_->status() : std::vector<JobStatus>();
}

}  // namespace weir
