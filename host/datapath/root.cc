#include "host/datapath/root.h"

#include "common/aggregator/lane_report.h"

namespace weir {
namespace {

std::vector<std::unique_ptr<SlotAccount>> only(std::unique_ptr<SlotAccount> account) {
  std::vector<std::unique_ptr<SlotAccount>> accounts;
  accounts.push_back(std::move(account));
  return accounts;
}

std::vector<Rank> children_by_rank(const std::vector<Branch>& children) {
  std::vector<Rank> indexes(children.back().rank + size_t{1}, kMaxRanks);
  for (size_t child = 0; child < children.size(); ++child)
    indexes[children[child].rank] = static_cast<Rank>(child);
  return indexes;
}

}  // namespace

Root::Root(const Plan& plan, uint16_t lane, std::vector<Branch> children,
           std::unique_ptr<SlotAccount> account, Ports& ports)
    : is_judge_(lane == 0),
      child_of_rank_(children_by_rank(children)),
      aggregator_(plan, {.first_lane = lane, .children = std::move(children)},
                  only(std::move(account)), ports) {}

void Root::receive(RxPacket& packet, Time now) {
  const Rank sender = packet.envelope.header.sender;
  aggregator_.receive(sender < child_of_rank_.size() ? child_of_rank_[sender] : kMaxRanks, packet,
                      now);
}

std::optional<Rank> Root::rank_cut_off(Duration limit) const {
  const std::optional<Rank> child = child_cut_off(lane(), limit);
  if (!child) return {};
  return static_cast<Rank>(std::ranges::find(child_of_rank_, *child) - child_of_rank_.begin());
}

std::optional<control::Report> Root::report() const {
  return is_judge_ ? std::optional(aggregator_.report()) : std::nullopt;
}

bool Root::has_ripe_dispute(Time now) {
  const auto& dispute = aggregator_.dispute();
  if (!is_judge_ || !dispute) return false;
  dispute_ripens_ = std::min(dispute_ripens_, now + kHeartbeatInterval);
  return now >= dispute_ripens_ || dispute->has_heard_all();
}

}  // namespace weir
