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
  // If set, the pool is static: so many equal parts, each for one tenant at a time.
  std::optional<uint32_t> partitions;
  std::map<std::string, uint32_t> quotas;
  // Room for each of these tenants' reserves, which no other's jobs can take.
  std::map<std::string, uint32_t> kept;

  // The least of the pool, a partition and the tenant's quota.
  uint32_t most_slots(const std::string& tenant) const;
  // Of the whole pool, so that a new job can start. Partitions each hold back their own instead.
  uint32_t never_lent() const;
};

// The rest of a host's pool is for borrowers, and for jobs that could go nowhere else.
constexpr uint32_t most_reserved_for_stages(uint32_t slots) { return slots / 2; }

PoolLimits pool_limits(const Fabric& fabric, const Switch& node);
PoolLimits pool_limits(const Fabric& fabric, const Host& node);

}  // namespace weir
