// The memory that one client has shared, and the checks on what it asks to have done there.
#pragma once

#include <map>
#include <memory>

#include "common/os/shared_memory.h"
#include "host/collective/collective.h"
#include "host/shm/channel.h"

namespace weir {

// A collective, with a hold on its memory: a region that is unmapped stays until the hold ends.
struct HeldCollective {
  Collective collective;
  std::shared_ptr<const Mapping> input_region;
  std::shared_ptr<const Mapping> output_region;
};

// Each method throws an Error for a request that is no good.
class Regions {
 public:
  void map(RegionId id, const Descriptor& memory);
  void unmap(RegionId id) { regions_.erase(id); }

  bool knows(const Submission& submission) const;
  HeldCollective resolve(const Submission& submission, Bytes staging) const;

 private:
  std::shared_ptr<const Mapping> region_holding(Place place, uint64_t bytes) const;

  std::map<RegionId, std::shared_ptr<const Mapping>> regions_;
};

}  // namespace weir
