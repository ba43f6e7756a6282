#include "common/control/sharing.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/aggregator/ledger.h"
#include "common/aggregator/slot_account.h"
#include "common/control/reserves.h"

namespace weir::plan {
namespace {

constexpr double kRounding = 1e-9;

void lower(Share& share, const Share& bound) {
  if (bound.bits_per_second < share.bits_per_second) share = bound;
}

bool crosses(const Footprint& footprint, uint32_t wire) {
  return std::ranges::binary_search(footprint.loads, wire, {}, &Footprint::Load::wire);
}

}  // namespace

Sharing::Sharing(const Network& network)
    : network_(network), borrowers_(network.node_count()), fillings_(network.wires().size()) {}

uint32_t Sharing::tenant_of(const std::string& name) {
  const auto [entry, is_new] = tenant_numbers_.try_emplace(name, tenants_.size());
  if (is_new) {
    const std::vector<Tenant>& listed = network_.fabric().tenants;
    const auto tenant = std::ranges::find(listed, name, &Tenant::name);
    tenants_.push_back(tenant == listed.end() ? Tenant{name} : *tenant);
  }
  return entry->second;
}

std::vector<Share> Sharing::share(std::span<const Contender> jobs) {
  jobs_ = jobs;
  shares_.assign(jobs.size(), {});
  for (size_t job = 0; job < jobs.size(); ++job) {
    if (jobs[job].footprint != nullptr) cap_alone(job);
  }
  share_pools();
  find_contested_wires();
  fill_wires();
  return shares_;
}

Share Sharing::bound_by_wire(double bits_per_second, uint32_t wire) const {
  const DirectedLink& link = network_.topology().graph().directed(wire);
  return {bits_per_second, {Bottleneck::Kind::kLink, link.from, link.to}, wire};
}

void Sharing::cap_alone(size_t job) {
  const Footprint& footprint = *jobs_[job].footprint;
  const double bits = network_.chunk_bits() * footprint.lanes * jobs_[job].window_chunks;
  shares_[job] = {bits / footprint.hold_seconds, {Bottleneck::Kind::kWindow}};
  if (!footprint.loads.empty()) {
    lower(shares_[job], bound_by_wire(footprint.lone_bits_per_second, footprint.tightest_wire));
  }
  for (const Footprint::Stake& stake : footprint.stakes) {
    borrowers_[index_of(stake.node)].push_back(
        {jobs_[job].tenant, static_cast<uint32_t>(job), &stake});
  }
  steps_ += 2 * footprint.loads.size() + 16 * footprint.stakes.size();
}

void Sharing::share_pools() {
  for (size_t node = 0; node < borrowers_.size(); ++node) {
    std::vector<Borrower>& borrowers = borrowers_[node];
    if (borrowers.empty()) continue;
    std::ranges::sort(borrowers, {},
                      [](const Borrower& one) { return std::pair(one.tenant, one.job); });
    share_pool(static_cast<NodeId>(node), borrowers);
    borrowers.clear();
  }
  steps_ += borrowers_.size() + fillings_.size() + 64;
}

// Every lane asks for its whole window. Which lanes have the larger reserves depends on the order
// in which they came, so each counts with the mean.
Sharing::Group Sharing::group_of(const PoolLimits& limits, std::span<const Borrower> borrowers,
                                 double reserve_chunks) const {
  const uint32_t lanes = lanes_of(borrowers);
  const uint32_t most = limits.most_slots(tenants_[borrowers[0].tenant].name);
  Group group{borrowers};
  group.reserve_chunks = std::min(reserve_chunks, mean_reserved_chunks(most, lanes));
  group.reserve = static_cast<uint64_t>(group.reserve_chunks * kSlotsPerReservedChunk * lanes);
  group.demand = group.reserve;
  for (const Borrower& one : borrowers) {
    group.demand += uint64_t{one.stake->lanes} * jobs_[one.job].window_chunks;
  }
  const uint32_t allowed = most - never_lent_of(most);
  group.is_at_quota = most < limits.slots && group.demand > allowed;
  if (group.is_at_quota) group.demand = allowed;
  return group;
}

uint32_t Sharing::lanes_of(std::span<const Borrower> borrowers) {
  uint32_t lanes = 0;
  for (const Borrower& one : borrowers) lanes += one.stake->lanes;
  return lanes;
}

void Sharing::share_pool(NodeId node, std::span<const Borrower> borrowers) {
  const PoolLimits& limits = network_.pool(node);
  const uint32_t lanes = lanes_of(borrowers);
  const double reserve_chunks = mean_reserved_chunks(limits.slots, lanes);
  groups_.clear();
  tenant_claims_.clear();
  for (auto first = borrowers.begin(); first != borrowers.end();) {
    const auto end = std::ranges::upper_bound(borrowers, first->tenant, {}, &Borrower::tenant);
    groups_.push_back(group_of(limits, {first, end}, reserve_chunks));
    tenant_claims_.push_back({groups_.back().demand, tenants_[first->tenant].weight});
    first = end;
  }
  share_between_tenants(limits.slots - std::min(limits.slots, limits.never_lent()));
  for (size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    const uint64_t share = tenant_claims_[index].share;
    const bool is_quota = group.is_at_quota && share == group.demand;
    lend(group, share - std::min(share, group.reserve),
         {is_quota ? Bottleneck::Kind::kQuota : Bottleneck::Kind::kPool, node});
  }
}

// Reserves above a tenant's share cannot be taken back, so the others divide only what is left.
void Sharing::share_between_tenants(uint64_t slots) {
  for (bool has_withdrawn = true; std::exchange(has_withdrawn, false);) {
    share_fairly(slots, tenant_claims_);
    for (size_t index = 0; index < groups_.size(); ++index) {
      Claim& claim = tenant_claims_[index];
      if (claim.demand == 0 || claim.share >= groups_[index].reserve) continue;
      slots -= std::min(slots, groups_[index].reserve);
      claim = {};
      has_withdrawn = true;
    }
  }
}

void Sharing::lend(const Group& group, uint64_t slots, Bottleneck cause) {
  const std::span<const Borrower> borrowers = group.borrowers;
  job_claims_.clear();
  for (const Borrower& one : borrowers) {
    const uint64_t lanes = one.stake->lanes;
    job_claims_.push_back({.demand = lanes * jobs_[one.job].window_chunks, .weight = lanes});
  }
  share_fairly(slots, job_claims_);
  for (size_t index = 0; index < borrowers.size(); ++index) {
    const Borrower& one = borrowers[index];
    const uint64_t borrowed = job_claims_[index].share / one.stake->lanes;
    const double chunks =
        (group.reserve_chunks + static_cast<double>(borrowed)) * jobs_[one.job].footprint->lanes;
    lower(shares_[one.job], {chunks * network_.chunk_bits() / one.stake->hold_seconds, cause});
  }
}

// Most wires would have room even if all jobs ran at their caps.
void Sharing::find_contested_wires() {
  for (size_t wire = 0; wire < fillings_.size(); ++wire) {
    fillings_[wire] = {network_.wires()[wire].bits_per_second};
  }
  for (size_t job = 0; job < jobs_.size(); ++job) {
    if (jobs_[job].footprint == nullptr) continue;
    for (const auto& [wire, copies] : jobs_[job].footprint->loads) {
      fillings_[wire].left -= copies * shares_[job].bits_per_second;
      fillings_[wire].slope += copies * jobs_[job].weight;
    }
  }
  contested_.clear();
  for (uint32_t wire = 0; wire < fillings_.size(); ++wire) {
    const double capacity = network_.wires()[wire].bits_per_second;
    if (fillings_[wire].left < -kRounding * capacity) contested_.push_back(wire);
    fillings_[wire].left = capacity;
  }
}

// Progressive filling: each rate rises with its weight, until it meets its cap or a full wire.
void Sharing::fill_wires() {
  std::vector<uint32_t> rising;
  for (uint32_t job = 0; job < jobs_.size(); ++job) {
    if (jobs_[job].footprint != nullptr) rising.push_back(job);
  }
  while (!rising.empty() && !contested_.empty()) {
    steps_ += 2 * contested_.size() + 8 * rising.size();
    settle_at_next_level(rising);
  }
}

void Sharing::settle_at_next_level(std::vector<uint32_t>& rising) {
  const auto level_of = [&](uint32_t wire) {
    const Filling& filling = fillings_[wire];
    return filling.slope > kRounding ? filling.left / filling.slope : INFINITY;
  };
  const auto first = std::ranges::min_element(contested_, {}, level_of);
  const uint32_t wire = *first;
  const double level = level_of(wire);
  // Jobs that stop below that level leave more for the others, so they go first.
  const size_t capped = std::erase_if(rising, [&](uint32_t job) {
    if (shares_[job].bits_per_second > level * jobs_[job].weight) return false;
    settle(job);
    return true;
  });
  if (capped > 0) return;
  contested_.erase(first);
  std::erase_if(rising, [&](uint32_t job) {
    if (!crosses(*jobs_[job].footprint, wire)) return false;
    shares_[job] = bound_by_wire(level * jobs_[job].weight, wire);
    settle(job);
    return true;
  });
}

void Sharing::settle(uint32_t job) {
  for (const auto& [wire, copies] : jobs_[job].footprint->loads) {
    fillings_[wire].left -= copies * shares_[job].bits_per_second;
    fillings_[wire].slope -= copies * jobs_[job].weight;
  }
}

}  // namespace weir::plan
