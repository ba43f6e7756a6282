#include "host/datapath/root.h"

namespace weir {
namespace {

std::vector<std::unique_ptr<SlotAccount>> only(std::unique_ptr<SlotAccount> account) {
  std::vector<std::unique_ptr<SlotAccount>> accounts;
  accounts.push_back(std::move(account));
  return accounts;
}

Vertex over_all_ranks(uint16_t lane, std::span<const Route> routes) {
  Vertex vertex{.first_lane = lane};
  for (const Route& route : routes) {
    vertex.children.push_back({route, static_cast<Rank>(vertex.children.size())});
  }
  return vertex;
}

}  // namespace

Root::Root(const Plan& plan, uint16_t lane, std::span<const Route> children,
           std::unique_ptr<SlotAccount> account, Ports& ports)
    : is_judge_(lane == 0),
      aggregator_(plan, over_all_ranks(lane, children), only(std::move(account)), ports) {}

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
