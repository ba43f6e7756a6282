// The memory that one client has shared, and the checks on what it asks to have done there.
#pragma once

#include <map>
#include <memory>

#include "common/os/shared_memory.h"
#include "host/agent/allowance.h"
#include "host/datapath/collective.h"
#include "host/shm/channel.h"

namespace weir {

// A region that is unmapped stays until its last hold ends.
using Hold = std::shared_ptr<const Mapping>;

struct HeldCollective {
  Collective collective;
  Hold input_region;
  Hold output_region;
  Hold bitmap_region;
};

struct HeldTransfer {
  Transfer transfer;
  Hold region;
};

// Each method throws an Error for a request that is no good.
class Regions {
 public:
  explicit Regions(Allowance& user) : allowance_(kMostForClient, "a communicator", &user) {}

  // It counts against the client's allowance, but has no id.
  Hold map(const Descriptor& memory);
  void map(RegionId id, const Descriptor& memory) { regions_[id] = map(memory); }
  std::map<RegionId, Hold> unmap_all() { return std::exchange(regions_, {}); }
  void unmap(RegionId id) { regions_.erase(id); }

  bool knows(Place place) const {
    return place.region == kNoRegion || regions_.contains(place.region);
  }
  HeldCollective resolve(const Submission& submission, Bytes staging, Rank rank,
                         const Plan& plan) const;
  HeldTransfer resolve(const TransferSubmission& submission, uint16_t ranks) const;

 private:
  // Null for no bytes.
  uint8_t* hold(Place place, uint64_t bytes, Hold& held) const;

  Allowance allowance_;
  std::map<RegionId, Hold> regions_;
};

}  // namespace weir
