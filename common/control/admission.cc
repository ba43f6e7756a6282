#include "common/control/admission.h"

#include <fmt/format.h>

namespace weir {

std::optional<std::string> Admission::admit(TenantId tenant, bool opens_job, Time now) {
  Usage& usage = usage_[tenant];
  if (opens_job && usage.jobs >= kMostJobs) return fmt::format("{} jobs", kMostJobs);
  if (usage.ranks >= kMostRanksAdmitted) return fmt::format("{} ranks", kMostRanksAdmitted);
  if (!usage.joins.allows(now)) return fmt::format("{} joins a second", kMostJoinsPerSecond);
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
