#include "common/aggregator/pool_limits.h"

#include <algorithm>

#include "common/aggregator/ledger.h"
#include "common/wire/header.h"

namespace weir {
namespace {

constexpr uint32_t kTinyPoolSlots = 64;

PoolLimits common_limits(const Fabric& fabric, const Node& node) {
  PoolLimits limits{.slots = fabric.pool_slots(node)};
  for (const Tenant& tenant : fabric.tenants) {
    if (!tenant.quota_bytes) continue;
    limits.quotas[tenant.name] =
        static_cast<uint32_t>(*tenant.quota_bytes / payload_bytes_for(fabric.mtu));
  }
  return limits;
}

// With keys, all possible tenants are known, so half the room for reserves is set aside by weight.
PoolLimits with_kept_slots(PoolLimits limits, const Fabric& fabric) {
  if (!fabric.has_keys() || limits.partitions) return limits;
  uint64_t weights = 0;
  for (const Tenant& tenant : fabric.tenants) weights += tenant.weight;
  const uint64_t slots = std::min(limits.most_reserved, limits.slots) / 2;
  for (const Tenant& tenant : fabric.tenants) {
    limits.kept[tenant.name] = static_cast<uint32_t>(slots * tenant.weight / weights);
  }
  return limits;
}

}  // namespace

uint32_t PoolLimits::most_slots(const std::string& tenant) const {
  const uint32_t part = slots / partitions.value_or(1);
  const auto quota = quotas.find(tenant);
  return quota == quotas.end() ? part : std::min(part, quota->second);
}

uint32_t PoolLimits::never_lent() const {
  return partitions ? 0 : std::max(kSlotsPerReservedChunk, never_lent_of(slots));
}

PoolLimits pool_limits(const Fabric& fabric, const Switch& node) {
  PoolLimits limits = common_limits(fabric, node);
  limits.partitions = fabric.static_partitions();
  // Cap the reserves, so that idle jobs cannot fill a shared pool. Later jobs go to the agents.
  if (!limits.partitions) limits.most_reserved = std::max(limits.slots / 2, kTinyPoolSlots);
  return with_kept_slots(limits, fabric);
}

PoolLimits pool_limits(const Fabric& fabric, const Host& node) {
  return with_kept_slots(common_limits(fabric, node), fabric);
}

}  // namespace weir
