// The memory regions that one client has shared. They turn its untrusted submissions into
// collectives and transfers with checked pointers.
#pragma once

#include <map>
#include <memory>

#include "common/os/shared_memory.h"
#include "host/agent/allowance.h"
#include "host/call/collective.h"
#include "host/shm/channel.h"

namespace weir {

// A region that the client has unmapped stays mapped until its last reference goes.
using MappingRef = std::shared_ptr<const Mapping>;

struct ResolvedCollective {
  Collective collective;
  MappingRef input_region;
  MappingRef output_region;
  MappingRef bitmap_region;
};

struct ResolvedTransfer {
  Transfer transfer;
  MappingRef region;
};

// The methods throw an Error for an invalid request.
class Regions {
 public:
  explicit Regions(Allowance& user) : allowance_(kMaxForClient, "a communicator", &user) {}

  // Maps memory that has no id, such as the channel. It still counts against the allowance.
  MappingRef map(const Descriptor& memory);
  // A region that the host's other ranks may borrow keeps its descriptor.
  void map(RegionId id, Descriptor& memory, bool is_lendable);
  std::map<RegionId, MappingRef> unmap_all();
  void unmap(RegionId id);
  // Null if the region is unknown, or cannot be lent.
  const Descriptor* lendable(RegionId id) const;

  bool knows(RegionOffset location) const {
    return location.region == kNoRegion || regions_.contains(location.region);
  }
  ResolvedCollective resolve(const Submission& submission, Bytes staging, Rank rank,
                             const Plan& plan) const;
  ResolvedTransfer resolve(const TransferSubmission& submission, uint16_t ranks) const;

 private:
  // Checks the bounds, sets `reference` and returns the address. Null if `bytes` is 0.
  uint8_t* pin(RegionOffset location, uint64_t bytes, MappingRef& reference) const;

  Allowance allowance_;
  std::map<RegionId, MappingRef> regions_;
  // These are closed before their mappings go, so that the slow freeing of pages falls to those.
  std::map<RegionId, Descriptor> lendable_;
};

}  // namespace weir
