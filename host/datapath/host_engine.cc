#include "host/datapath/host_engine.h"

#include <algorithm>

#include "common/aggregator/steering.h"
#include "common/base/turns.h"
#include "common/fabric/cut_off.h"
#include "common/wire/rx_run.h"

namespace weir {
namespace {

// After the TX queue has overflowed, members wait for room at most this long, and look this often.
constexpr Duration kLongestHold = std::chrono::milliseconds(100);
constexpr Duration kHoldPollInterval = std::chrono::microseconds(200);

bool has_room_on_all(const Network& network) {
  for (size_t port = 0; port < index_of(network.loopback()); ++port) {
    if (!network.has_room(static_cast<PortId>(port))) return false;
  }
  return true;
}

size_t place_of(QueuePair queue_pair) { return index_of(queue_pair) / kQueuePairsPerRank; }
QpRole role_of(QueuePair queue_pair) {
  return static_cast<QpRole>(index_of(queue_pair) % kQueuePairsPerRank);
}
bool is_for_stage(QueuePair queue_pair) { return index_of(queue_pair) >= kFirstEdgeInAgent; }

}  // namespace

HostEngine::HostEngine(const Fabric& fabric, const Topology& topology, const Host& self,
                       uint64_t seed, Ports& ports, const Secrets& secrets, Workers* workers)
    : fabric_(fabric),
      mac_(self.address.mac),
      rx_auth_(fabric, topology.graph(), self, secrets),
      state_{{fabric, topology, self, ports, rx_auth_.key_provider()},
             {.host = self.name,
              .controller = fabric.title_of(fabric.controller()),
              .mtu = fabric.mtu,
              .switches = fabric.switches.size(),
              .nodes = topology.graph().node_count(),
              .liveness = fabric.liveness,
              .rx_auth = &rx_auth_},
             {workers,
              state_.network,
              {*this, rx_auth_, state_.network, state_.network.links().topology(),
               state_.network.links().self(), fabric.udp_port, true}},
             Pool(pool_limits(fabric, self), workers),
             {fabric, state_.pool, state_.cores, true}},
      endpoint_(self.address, fabric.udp_port, state_.network, state_.network.chooser(),
                state_.network.loopback()),
      random_(seed) {
  state_.uplink.route = state_.network.route_to(fabric.controller().address);
  if (fabric.controller().name == self.name) {
    Network& network = state_.network;
    controller_.emplace(
        fabric_, self,
        Nodes{network.links().topology(), network.router(), network.links().self(), state_.stages,
              network, rx_auth_, fabric.most_cores() > 1, fabric.stages, fabric.liveness});
  }
}

Engine& HostEngine::engine(CoreId core) {
  if (core == kMainCore) return *this;
  return state_.cores.worker(core);
}

// A rank's own root has one lane, and stays on the main core.
CoreId HostEngine::owner_of(ConstBytes frame) const {
  const auto found = peek_at_lane(frame, mac_, fabric_.udp_port);
  const bool is_spread =
      found && (is_for_stage(found->queue_pair) || role_of(found->queue_pair) != QpRole::kRoot);
  return is_spread ? state_.cores.owner_of(found->lane) : kMainCore;
}

void HostEngine::receive_on(CoreId core, RxPacket& packet, Time now) {
  is_for_stage(packet.queue_pair) ? state_.stages.running_on(core).receive(packet, now)
                                  : state_.cores.tasks_of(core).receive(packet, now);
}

Time HostEngine::transmit_on(CoreId core, Time now) {
  const Time for_ranks = state_.cores.tasks_of(core).transmit(now);
  return std::min(for_ranks, state_.stages.running_on(core).transmit(now));
}

void HostEngine::follow_controller() {
  const Topology& topology = state_.network.links().topology();
  if (std::exchange(topology_version_, topology.version()) == topology.version()) return;
  state_.cores.follow_topology();
  const NodeId self = state_.network.links().self();
  state_.uplink.why_unreachable = explain_unreachable(topology, self, topology.address_of(self).ip);
  const NodeId controller = state_.network.links().controller();
  if (std::exchange(followed_, controller) == controller) return;
  const Switch& node = fabric_.switches[index_of(controller)];
  state_.uplink.controller = fabric_.title_of(node);
  state_.uplink.route = state_.network.route_to(node.address);
}

Member& HostEngine::join(const JoinRequest& request, Time now) {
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
                           .stages = request.stages,
                           .features = {Features::kAll}};
  members_.push_back(
      std::make_unique<Member>(join, fabric_.id_of(request.tenant).value_or(kNoTenant),
                               Token{random_.next()}, fabric_.weight_of(request.tenant),
                               request.user, saturating_add(now, request.timeout), state_));
  by_queue_pairs_[place] = members_.back().get();
  if (auto reason = explain_no_key(request.tenant)) members_.back()->refuse(std::move(*reason));
  return *members_.back();
}

// A job starts only when all its ranks have accepted its plan, so all are found here.
HostSetup HostEngine::join_host(Member& member, const MakeSegment& make_memory) {
  HostSetup setup = host_setup_of(*member.membership().assignment());
  if (!setup.has_segment()) return setup;
  std::shared_ptr<HostGroup> group;
  setup.may_lend = true;
  for (const auto& other : members_) {
    if (!other->is_in_job_of(member)) continue;
    setup.may_lend &= other->user() == member.user();
    if (other->host_group()) group = other->host_group();
  }
  if (!group)
    group = std::make_shared<HostGroup>(setup, make_memory(HostSegment(setup, nullptr).bytes()));
  member.enter(group);
  return group->setup();
}

std::optional<std::string> HostEngine::explain_no_key(const std::string& tenant) {
  const auto id = fabric_.id_of(tenant);
  if (!id) {
    return fmt::format(
        "this fabric admits only tenants with keys, and '{}' is none of them; choose one with "
        "WEIR_TENANT or --tenant, such as '{}'",
        tenant, fabric_.tenants.front().name);
  }
  if (!fabric_.has_keys() || rx_auth_.holds_key_of(*id)) return {};
  return explain(Refusal::kLacksKey, "host " + state_.uplink.host, {}, tenant);
}

void HostEngine::receive(PortId port, std::span<Packet> frames, Time now) {
  receive_burst(frames, state_.network, port == state_.network.loopback(),
                [&](Packet frame, RxRun& run) { receive_frame(port, std::move(frame), run, now); });
}

[[gnu::flatten]] void HostEngine::receive_frame(PortId port, Packet frame, RxRun& run, Time now) {
  Counters& counters = state_.network.counters();
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return counters.drop(Drop::kMalformed);
  if (state_.network.take_link_frame(port, *ethernet, frame.bytes(), now)) return;
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) return counters.drop(Drop::kNotForUs);
  auto packet = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!packet || !rx_auth_.admit(state_.network, *packet)) return;
  if (packet->envelope.header.kind == Kind::kHello)
    return state_.network.take_sealed_hello(*packet);
  if (packet->envelope.header.kind == Kind::kControl) return receive_control(*packet, now);

  packet->run = &run;
  if (is_for_stage(packet->queue_pair)) return state_.stages.receive(*packet, now);
  const size_t place = place_of(packet->queue_pair);
  if (place >= by_queue_pairs_.size() || by_queue_pairs_[place] == nullptr) {
    return counters.drop(Drop::kStale);
  }
  by_queue_pairs_[place]->receive(role_of(packet->queue_pair), *packet, now);
}

[[gnu::noinline]] void HostEngine::receive_control(const RxPacket& packet, Time now) {
  Counters& counters = state_.network.counters();
  auto control = parse_control(packet.payload.bytes(), packet.reply_route.tenant);
  if (!control) return counters.drop(Drop::kMalformed);
  if (control->is_for_controller()) {
    return controller_ ? controller_->receive(*control, packet.reply_route, now)
                       : counters.drop(Drop::kNotForUs);
  }
  if (control->is_for_aggregator()) return apply_control(*control, packet.reply_route);
  if (packet.reply_route.remote.ip == state_.uplink.route.remote.ip) {
    for (const auto& member : members_) {
      const Membership& membership = member->membership();
      if (membership.token() == control->token && membership.tenant() == control->tenant)
        return member->receive(*control);
    }
  }
  counters.drop(Drop::kStale);
}

// Any switch may have become the controller, perhaps before this host has heard of it.
void HostEngine::apply_control(Control& control, const Route& reply_route) {
  Network& network = state_.network;
  const Topology& topology = network.links().topology();
  const auto sender = topology.node_of(reply_route.remote.ip);
  if (!sender || (!topology.is_switch(*sender) && *sender != network.links().controller()))
    return network.counters().drop(Drop::kStale);
  resolve_routes(control, network);
  send_control(network, reply_route, {control.token, state_.stages.apply_control(control)});
}

Time HostEngine::transmit(Time now) {
  const bool has_looped = !state_.network.looped_frames().empty();
  deliver_looped_frames(state_.network, *this, state_.cores.workers(), kMainCore, now);
  const uint32_t stamp = state_.pool.stamp();
  const Time next_tick = controller_ ? controller_->tick(now) : kNever;
  state_.cores.report_rx_activity(state_.network.links(), now);
  const Time for_links = state_.network.advance(now);
  follow_controller();
  // The ranks' own chunks go before the partial sums that this agent relays. Credit bounds the
  // former, while relayed traffic could fill the port for good and starve them.
  // Only after an overflow do stages go first, or their acks would always be the ones dropped.
  if (std::exchange(has_overflowed_, false)) state_.stages.transmit(now);
  const Time for_members = transmit_for_members(now);
  const Time deadline = std::min({next_tick, for_links, for_members, state_.stages.transmit(now)});
  // Ranks have yet to hear what the looped frames brought, and a root may wait for freed slots.
  const bool has_more =
      has_looped || !state_.network.looped_frames().empty() || state_.pool.stamp() != stamp;
  return has_more ? now : deadline;
}

// Hundreds of jobs' probes, acks and heartbeats can overflow the TX queue. The turn then ends with
// the first member to lose a frame, and goes on from there once the queue has drained. If it does
// not drain, all take their turns anyway, or their timeouts would never fire.
Time HostEngine::transmit_for_members(Time now) {
  const bool is_congested = held_until_ != Time() && !has_room_on_all(state_.network);
  if (is_congested && now < held_until_) return now + kHoldPollInterval;
  Time deadline = kNever;
  const Counters& counters = state_.network.counters();
  const uint64_t dropped = counters.dropped(Drop::kQueueFull);
  const uint64_t probes = counters.probes;
  const Member* first_loser = nullptr;
  take_turns(members_, counters.chunks_sent, [&](const std::unique_ptr<Member>& member) {
    if (first_loser != nullptr && !is_congested) return true;
    deadline = std::min(deadline, member->transmit(now));
    if (member->can_be_forgotten()) {
      by_queue_pairs_[place_of(member->membership().request().queue_pair)] = nullptr;
      return false;
    }
    if (first_loser == nullptr && counters.dropped(Drop::kQueueFull) != dropped)
      first_loser = member.get();
    return true;
  });
  has_overflowed_ = first_loser != nullptr;
  held_until_ = has_overflowed_ ? now + kLongestHold : Time();
  // A flood of probes may overflow a switch's queue instead, unseen from here. In a fixed order,
  // the same members' would always be its tail.
  if (!has_overflowed_ && counters.probes - probes > kBurstFrames && !members_.empty()) {
    const auto first = static_cast<std::ptrdiff_t>(random_.below(members_.size()));
    std::ranges::rotate(members_, members_.begin() + first);
  }
  if (!has_overflowed_) return deadline;
  std::ranges::rotate(members_,
                      std::ranges::find(members_, first_loser, &std::unique_ptr<Member>::get));
  return std::min(deadline, now + kHoldPollInterval);
}

std::vector<JobStatus> HostEngine::jobs() const {
  return controller_ ? controller_->status() : std::vector<JobStatus>();
}

}  // namespace weir
