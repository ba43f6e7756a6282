#include "common/control/admission.h"

#include <fmt/format.h>

namespace weir {

std::optional<std::string> Admission::admit(TenantId tenant, bool opens_job, Time now) {
  Usage& usage = usage_[tenant];
  if (opens_job && usage.jobs >= kMaxJobs) return fmt::format("{} jobs", kMaxJobs);
  if (usage.ranks >= kMaxRanksAdmitted) return fmt::format("{} ranks", kMaxRanksAdmitted);
  if (!usage.joins.allows(now)) return fmt::format("{} joins a second", kMaxJoinsPerSecond);
  count(tenant, opens_job ? 1 : 0, 1);
  return {};
}

void Admission::clear_counts() {
  for (auto& [tenant, usage] : usage_) usage.jobs = usage.ranks = 0;
}

void Admission::count(TenantId tenant, size_t jobs, size_t ranks) {
  Usage& usage = usage_[tenant];
  usage.jobs += jobs;
  usage.ranks += ranks;
}

}  // namespace weir
