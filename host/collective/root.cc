#include "host/collective/root.h"

namespace weir {
namespace {

std::vector<std::unique_ptr<SlotAccount>> only(std::unique_ptr<SlotAccount> account) {
  std::vector<std::unique_ptr<SlotAccount>> accounts;
  accounts.push_back(std::move(account));
  return accounts;
}

}  // namespace

Root::Root(const Plan& plan, uint16_t lane, std::span<const Route> children,
           std::unique_ptr<SlotAccount> account, Ports& ports)
    : is_judge_(lane == 0), aggregator_(plan, lane, children, only(std::move(account)), ports) {}

std::optional<control::Report> Root::report() const {
  if (!is_judge_) return {};
  Holdup holdup = aggregator_.holdup();
  return control::Report{static_cast<uint64_t>(aggregator_.agreement().agreed().index()),
                         holdup.have_called, std::move(holdup.ranks)};
}

std::optional<Failure> Root::dispute() const {
  const auto& dispute = aggregator_.agreement().dispute();
  if (!is_judge_ || !dispute) return {};
  return Failure{Cause::kMismatch, static_cast<uint64_t>(dispute->collective.index()),
                 dispute->describe()};
}

bool Root::has_ripe_dispute(Time now) {
  const auto& dispute = aggregator_.agreement().dispute();
  if (!is_judge_ || !dispute) return false;
  dispute_ripens_ = std::min(dispute_ripens_, now + kHeartbeatInterval);
  return now >= dispute_ripens_ || dispute->has_heard_all();
}

}  // namespace weir
