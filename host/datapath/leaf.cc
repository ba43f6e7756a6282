#include "host/datapath/leaf.h"

#include <bitset>

#include "common/fabric/fabric.h"

namespace weir {

Leaf::Leaf(const Plan& plan, const LeafName& name, std::span<const LaneParent> parents,
           CollectiveQueue& collectives, ReplayBuffer& replay_buffer, HostCores& cores)
    : plan_(plan),
      rank_(name.rank),
      collectives_(collectives),
      replay_buffer_(replay_buffer),
      cores_(cores),
      own_(rank_, cores.size(), cores.ports(kMainCore)),
      striped_(plan.start.collective) {
  replay_buffer.settle_before(plan.start, collectives, rank_);
  collectives.replay_from(plan.start);
  for (size_t lane = 0; lane < plan.lanes; lane += cores.size())
    own_.add_lane(plan, static_cast<uint16_t>(lane), rank_, parents[lane], collectives,
                  replay_buffer);
  for (size_t index = 1; index < std::min<size_t>(cores.size(), plan.lanes); ++index) {
    const auto core = static_cast<CoreId>(index);
    sides_.push_back(std::make_unique<SideLeaf>(plan, name, parents, replay_buffer, cores, core));
    cores.start(core, name.queue_pair, *sides_.back());
  }
}

Leaf::~Leaf() {
  for (const auto& side : sides_) cores_.stop(side->core(), *side);
}

bool Leaf::any_group(const auto& test) {
  return test(own_) || std::ranges::any_of(sides_, [&](const auto& side) {
           return cores_.ask(side->core(), [&] { return test(side->lanes()); });
         });
}

LaneGroup& Leaf::group_of(size_t lane) {
  const CoreId core = cores_.owner_of(lane);
  return core == kMainCore ? own_ : sides_[index_of(core) - 1]->lanes();
}

// In a replay, finished collectives count among the open ones that an aggregator has room for.
void Leaf::stripe_new_collectives() {
  const CollectiveNumber end =
      std::min(collectives_.end(), collectives_.unanswered() + kMaxOpenCollectives);
  for (; striped_ < end && own_.lane(0).can_take(striped_); ++striped_) {
    if (!plan_.can_carry(collectives_[striped_].signature)) return;
    stripe(first_unstriped());
  }
}

// A collective with one chunk needs no errand.
void Leaf::stripe(Position first) {
  const ChunkLayout& chunk_layout = collectives_[first.collective].chunk_layout;
  if (plan_.stripe_of(chunk_layout).first_lane != 0) own_.wake(0).announce_only(first.collective);
  // The planner starts from its best tree, so a small collective sends its last chunk first.
  if (plan_.aggregators == Aggregators::kSwitch && chunk_layout.chunks() <= plan_.lanes)
    own_.start_turns_at(chunk_layout.chunks() - 1);
  std::bitset<kMaxCores> is_reached;
  plan_.for_each_lane(chunk_layout, first, [&](size_t lane, Position own, uint64_t /*chunks*/) {
    const CoreId core = cores_.owner_of(lane);
    is_reached.set(index_of(core));
    if (core == kMainCore) own_.wake(lane).add(own);
  });
  for (const auto& side : sides_) {
    if (is_reached[index_of(side->core())])
      cores_.give_work(side->core(), [&] { side->lend(collectives_, first); });
  }
}

void Leaf::prepare_to_leave() {
  own_.prepare_to_leave();
  for (const auto& side : sides_) {
    cores_.give_work(side->core(), [&] {
      side->follow(collectives_);
      side->prepare_to_leave();
    });
  }
}

void Leaf::collect() {
  for (const auto& side : sides_) side->exchange(collectives_);
}

Time Leaf::transmit(Time now) {
  stripe_new_collectives();
  // Once the interrupted collectives are stable, no core looks in the replay buffer again.
  if (const Position horizon{replay_buffer_.horizon()};
      !replay_buffer_.is_empty() && is_stable_before(horizon))
    replay_buffer_.settle_before(horizon, collectives_, rank_);
  return own_.transmit(now);
}

Position Leaf::surely_written() const {
  std::optional<Position> first = own_.first_unwritten();
  for (const auto& side : sides_) first = earlier(first, side->surely_written(collectives_));
  return first.value_or(first_unstriped());
}

bool Leaf::is_stable_before(Position end) {
  return !any_group([&](const LaneGroup& group) {
    return group.first_unstable().value_or(first_unstriped()) < end;
  });
}

Leaf::Frontier Leaf::hand_over() {
  for (const auto& side : sides_) {
    cores_.stop(side->core(), *side);
    side->publish_progress();
    side->exchange(collectives_);
    side->follow(collectives_);
  }
  Frontier least{first_unstriped(), first_unstriped()};
  std::vector<Position> frontier;
  for (size_t number = 0; number < plan_.lanes; ++number) {
    LeafLane& lane = group_of(number).wake(number);
    lane.sent().hand_over();
    frontier.push_back(lane.first_unstable().value_or(first_unstriped()));
    least.first_unstable = std::min(least.first_unstable, frontier.back());
    least.first_unwritten =
        std::min(least.first_unwritten, lane.first_unwritten().value_or(first_unstriped()));
  }
  replay_buffer_.close_epoch(plan_, std::move(frontier), collectives_.end());
  return least;
}

bool Leaf::is_silent_for(size_t lane, Duration limit) {
  return cores_.ask(cores_.owner_of(lane),
                    [&] { return group_of(lane).lane(lane).connection().is_silent_for(limit); });
}

bool Leaf::has_lost_result() {
  return plan_.may_change && any_group(std::mem_fn(&LaneGroup::has_lost_result));
}

}  // namespace weir
