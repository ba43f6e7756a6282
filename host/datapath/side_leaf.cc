#include "host/datapath/side_leaf.h"

namespace weir {

SideLeaf::SideLeaf(const Plan& plan, const LeafName& name, std::span<const LaneParent> parents,
                   ReplayBuffer& replay_buffer, Cores& cores, CoreId core)
    : plan_(plan),
      name_(name),
      cores_(cores),
      core_(core),
      counters_(cores.ports(core).counters()),
      lanes_(name.rank, cores.size(), cores.ports(core)) {
  for (size_t lane = index_of(core); lane < plan.lanes; lane += cores.size()) {
    LaneParent parent = parents[lane];
    parent.route = cores.route_on(core, parent.route);
    lanes_.add_lane(plan, static_cast<uint16_t>(lane), name.rank, parent, collectives_,
                    replay_buffer);
  }
}

void SideLeaf::lend(const CollectiveQueue& collectives, Position first) {
  collectives_.follow(collectives);
  OpenCollective& copy = collectives_[first.collective] = collectives[first.collective];
  copy.chunks_left = 0;
  plan_.for_each_lane(copy.chunk_layout, first, [&](size_t lane, Position own, uint64_t chunks) {
    if (cores_.owner_of(lane) != core_) return;
    lanes_.wake(lane).add(own);
    copy.chunks_left += chunks;
  });
  loans_.push({first, copy.chunks_left});
  open_.push(first.collective);
  staged_.set(collectives.staged);
}

void SideLeaf::prepare_to_leave() {
  is_leaving_ = true;
  lanes_.prepare_to_leave();
}

void SideLeaf::exchange(CollectiveQueue& collectives) {
  if (loans_.empty()) return;
  for (const uint64_t done = loans_done_.get(); loans_collected_ < done; ++loans_collected_) {
    const Loan loan = loans_.pop();
    collectives[loan.first.collective].chunks_left -= loan.chunks;
  }
  if (!loans_.empty() && staged_.set(collectives.staged)) cores_.call(core_);
}

std::optional<Position> SideLeaf::surely_written(const CollectiveQueue& collectives) const {
  if (loans_.empty()) return {};
  Position position = loans_.front().first;
  const OpenCollective& collective = collectives[position.collective];
  if (!collective.staging) return position;
  const uint64_t start = collective.staging->start;
  const uint64_t chunks = (std::max(written_.get(), start) - start) / collective.stride();
  position.chunk = std::clamp(chunks, position.chunk, collective.chunk_layout.chunks());
  return position;
}

void SideLeaf::receive(RxPacket& packet, Time now) {
  const Header& header = packet.envelope.header;
  if (header.tenant != name_.tenant || header.epoch != plan_.epoch)
    return counters_.drop(Drop::kStale);
  lanes_.receive(packet, now);
  // The rank may go once the stable watermark has come far enough.
  if (is_leaving_) cores_.workers()->call(kMainCore);
}

Time SideLeaf::transmit(Time now) {
  if (open_.empty()) return lanes_.transmit(now);
  publish_progress();
  collectives_.staged = staged_.get();
  const Time deadline = lanes_.transmit(now);
  return lanes_.is_blocked() ? std::min(deadline, now + kBlockedPollInterval) : deadline;
}

void SideLeaf::publish_progress() {
  uint64_t done = loans_done_.get();
  for (; !open_.empty() && collectives_[open_.front()].chunks_left == 0; ++done) open_.pop();
  bool has_news = loans_done_.set(done);
  if (!open_.empty() && collectives_[open_.front()].staging) {
    const auto first = lanes_.first_unwritten();
    if (first && first->collective == open_.front()) {
      has_news |= written_.set(collectives_[open_.front()].staging.value_or(Staging{}).start +
                               first->chunk * collectives_[open_.front()].stride());
    }
  }
  if (has_news) cores_.workers()->call(kMainCore);
}

}  // namespace weir
