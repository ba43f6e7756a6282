// The rates of jobs that are all busy at once.
//
// Pools lend their slots as common/aggregator does, which caps each job. Under those caps, links
// are shared max-min fairly by the jobs' weights.
#pragma once

#include <span>

#include "common/aggregator/fair_share.h"
#include "common/control/footprint.h"
#include "common/control/placement.h"

namespace weir::plan {

struct Contender {
  const Footprint* footprint = nullptr;  // null for a job with no layout
  uint16_t window_chunks = 0;
  uint32_t tenant = 0;  // from `Sharing::tenant_of`
  double weight = 1;    // on links
};

struct Share {
  double bits_per_second = 0;
  Bottleneck bottleneck;
  uint32_t wire = 0;  // if that is a link
};

class Sharing {
 public:
  explicit Sharing(const Network& network);

  uint32_t tenant_of(const std::string& name);
  std::vector<Share> share(std::span<const Contender> jobs);

  // Roughly, the steps of all calls so far.
  uint64_t steps() const { return steps_; }

 private:
  struct Borrower {
    uint32_t tenant;
    uint32_t job;
    const Footprint::Stake* stake;
  };
  // One tenant's borrowers in one pool.
  struct Group {
    std::span<const Borrower> borrowers;
    double reserve_chunks = 0;  // of each lane
    uint64_t reserve = 0;
    uint64_t demand = 0;  // with the reserve
    bool is_at_quota = false;
  };
  struct Filling {
    double left = 0;   // bits per second
    double slope = 0;  // how fast the jobs that still rise take those
  };

  void cap_alone(size_t job);
  void share_pools();
  void share_pool(NodeId node, std::span<const Borrower> borrowers);
  static uint32_t lanes_of(std::span<const Borrower> borrowers);
  Group group_of(const PoolLimits& limits, std::span<const Borrower> borrowers,
                 double reserve_chunks) const;
  void share_between_tenants(uint64_t slots);
  void lend(const Group& group, uint64_t slots, Bottleneck cause);
  void find_contested_wires();
  void fill_wires();
  void settle_at_next_level(std::vector<uint32_t>& rising);
  void settle(uint32_t job);
  Share bound_by_wire(double bits_per_second, uint32_t wire) const;

  const Network& network_;
  std::map<std::string, uint32_t> tenant_numbers_;
  std::vector<Tenant> tenants_;
  uint64_t steps_ = 0;

  // Of one call. They are members only to be allocated once.
  std::span<const Contender> jobs_;
  std::vector<Share> shares_;
  std::vector<std::vector<Borrower>> borrowers_;  // by node
  std::vector<Group> groups_;
  std::vector<Claim> tenant_claims_;
  std::vector<Claim> job_claims_;
  std::vector<Filling> fillings_;  // by wire
  std::vector<uint32_t> contested_;
};

}  // namespace weir::plan
