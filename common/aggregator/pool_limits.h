// What the fabric file says about one node's pool.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/fabric/fabric.h"

namespace weir {

struct PoolLimits {
  uint32_t slots = 0;
  uint32_t most_reserved = UINT32_MAX;
  // If set, the pool is split statically into this many equal parts, each for one tenant at a time.
  std::optional<uint32_t> partitions;
  std::map<std::string, uint32_t> quotas;
  // Slots set aside for each tenant's reserves, which other tenants' reserves cannot take.
  std::map<std::string, uint32_t> kept;

  // The smallest of the pool, a partition and the tenant's quota.
  uint32_t most_slots(const std::string& tenant) const;
  // The slots withheld so that a new job can start. With partitions, each withholds its own.
  uint32_t never_lent() const;
};

// The rest of a host's pool is for borrowers, and for jobs that could go nowhere else.
constexpr uint32_t most_reserved_for_stages(uint32_t slots) { return slots / 2; }

PoolLimits pool_limits(const Fabric& fabric, const Switch& node);
PoolLimits pool_limits(const Fabric& fabric, const Host& node);

}  // namespace weir
