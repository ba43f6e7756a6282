#include "tools/lab/players.h"

#include "common/aggregator/steering.h"

namespace weir::lab {

void check_playable(const Fabric& fabric, const Host& self) {
  if (fabric.switches.size() != 1 || fabric.attachments(self.name).size() != 1)
    throw Error("ranks are played against one switch, from a host with one link");
  if (fabric.has_keys()) throw Error("played ranks seal nothing; take the tenants' keys out");
}

Plan plan_without_joining(const Fabric& fabric, const Load& load) {
  const Switch& node = fabric.switches.front();
  const uint32_t share = fabric.pool_slots(node) / (uint32_t{load.jobs} * node.lanes);
  const uint16_t window = node.window_chunks.value_or(default_window_chunks(fabric.mtu));
  return {.ranks = load.ranks,
          .lanes = node.lanes,
          .window_chunks = static_cast<uint16_t>(std::clamp<uint32_t>(share, 1, window))};
}

Players::Players(const Fabric& fabric, const Host& self, uint64_t seed, Workers& workers)
    : fabric_(fabric),
      ports_(workers.ports(kMainCore)),
      workers_(&workers),
      topology_(fabric),
      rx_auth_(fabric, topology_.graph(), self, {}),
      uplink_{.host = self.name,
              .controller = fabric.title_of(fabric.controller()),
              .route = {.local = self.address,
                        .remote = fabric.controller().address,
                        .udp_port = fabric.udp_port},
              .mtu = fabric.mtu,
              .switches = 1,
              .nodes = topology_.graph().node_count(),
              .liveness = fabric.liveness,
              .rx_auth = &rx_auth_},
      random_(seed) {
  while (engines_.size() < workers.size())
    engines_.emplace_back(*this, static_cast<CoreId>(engines_.size()));
}

void Players::begin(const Load& load) {
  const WorkerBarrier barrier(workers_);
  load_ = load;
  members_.clear();
  started_ = 0;
  first_token_ = random_.next();
  next_control_ = {};
  for (PlayerEngine& each : engines_)
    each.lanes = std::make_unique<LaneSet>(load, workers_->ports(each.id));

  const auto run = static_cast<uint32_t>(random_.next());
  Plan own = plan_without_joining(fabric_, load);
  own.epoch.counter = run;
  for (size_t member = 0; member < load.members(); ++member)
    load.joins ? join(member, run) : add_lanes(member, own, queue_pair_of_member(member));
}

void Players::join(size_t member, uint32_t run) {
  const control::Join join{.rank = static_cast<Rank>(member % load_.ranks),
                           .ranks = load_.ranks,
                           .mtu = fabric_.mtu,
                           .queue_pair = queue_pair_of_member(member),
                           .tenant = "default",
                           .job = fmt::format("load-{:08x}-{}", run, member / load_.ranks),
                           .host = uplink_.host,
                           .aggregators = Aggregators::kSwitch,
                           .stages = Stages::kFlat};
  members_.push_back({{join, kNoTenant, Token{first_token_ + member}, uplink_, ports_}});
}

void Players::add_lanes(size_t member, const Plan& plan, QueuePair destination) {
  const WorkerBarrier barrier(workers_);
  PlayedLane::Place place{uplink_.route, plan, static_cast<uint16_t>(member / load_.ranks),
                          static_cast<Rank>(member % load_.ranks)};
  place.route.queue_pair = destination;
  for (; place.lane < plan.lanes; ++place.lane) {
    const PlayerEngine& owner = engines_[index_of(core_of_lane(place.lane, engines_.size()))];
    if (owner.lanes) owner.lanes->add(place);
    if (owner.id != kMainCore) workers_->call(owner.id);
  }
  ++started_;
}

void Players::leave() {
  const WorkerBarrier barrier(workers_);
  for (PlayerEngine& each : engines_) each.lanes.reset();
  for (Member& member : members_) {
    member.membership.leave({});
  }
  next_control_ = {};
}

bool Players::has_left() const {
  return std::ranges::all_of(members_,
                             [](const Member& each) { return each.membership.is_over(); });
}

Tally Players::tally() const {
  const WorkerBarrier barrier(workers_);
  Tally total;
  for (const PlayerEngine& each : engines_) {
    if (!each.lanes) continue;
    total.results += each.lanes->tally().results;
    total.checked += each.lanes->tally().checked;
    total.wrong += each.lanes->tally().wrong;
  }
  return total;
}

void Players::check() const {
  for (const Member& member : members_) {
    if (const auto& failure = member.membership.failure()) throw Error("{}", failure->text);
  }
  if (const Tally total = tally(); total.wrong > 0)
    throw Error("{} of the {} results that were checked had a wrong sum", total.wrong,
                total.checked);
}

void Players::receive_control(const UncheckedFrame& frame) {
  const auto control = has_valid_icrc(frame.packet) ? parse_control(frame.payload) : std::nullopt;
  const size_t index = control ? static_cast<uint64_t>(control->token) - first_token_ : SIZE_MAX;
  if (index >= members_.size()) return ports_.counters().drop(Drop::kStale);
  auto& [membership, has_lanes] = members_[index];
  if (membership.receive(*control)) membership.accept({});
  if (membership.is_running() && !std::exchange(has_lanes, true)) {
    const Assignment& assignment = *membership.assignment();
    add_lanes(index, assignment.plan, assignment.entries.at(0).queue_pair);
  }
  next_control_ = {};
}

Time Players::transmit_control(Time now) {
  if (now < next_control_) return next_control_;
  next_control_ = kNever;
  for (Member& member : members_) {
    // Messages for all members at once would overflow the port's queue.
    if (!ports_.has_room({})) return next_control_ = now;
    next_control_ = std::min(next_control_, member.membership.transmit(now));
  }
  return next_control_;
}

CoreId Players::owner_of(ConstBytes frame) const {
  const auto found = peek_at_lane(frame, uplink_.route.local.mac, fabric_.udp_port);
  return found ? core_of_lane(found->lane, engines_.size()) : kMainCore;
}

void Players::PlayerEngine::receive(PortId /*port*/, std::span<Packet> frames, Time now) {
  UncheckedFrame parsed;
  for (Packet& each : frames) {
    const Packet frame = std::move(each);
    if (!parse_unchecked(frame.bytes(), players.fabric_.udp_port, parsed)) continue;
    if (parsed.envelope.header.kind < Kind::kControl) {
      if (lanes) lanes->receive(parsed, now);
    } else if (id == kMainCore) {
      players.receive_control(parsed);
    }
  }
}

Time Players::PlayerEngine::transmit(Time now) {
  const Time for_control = id == kMainCore ? players.transmit_control(now) : kNever;
  return std::min(for_control, lanes ? lanes->transmit(now) : kNever);
}

}  // namespace weir::lab
