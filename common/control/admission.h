// Admission control for joins. Each tenant that has a key is limited separately; in a fabric
// without keys, all tenants share one set of limits.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/rate_limit.h"
#include "common/wire/header.h"

namespace weir {

// The limits on jobs and ranks also count those that ended in the last ten seconds.
inline constexpr size_t kMaxJobs = 8192;
inline constexpr size_t kMaxRanksAdmitted = 1 << 16;
inline constexpr unsigned kMaxJoinsPerSecond = 1 << 15;

class Admission {
 public:
  // Admits and counts one more rank, or returns the limit that the rank would exceed.
  std::optional<std::string> admit(TenantId tenant, bool opens_job, Time now);

  // The controller recounts with these whenever it has forgotten old jobs.
  void clear_counts();
  void count(TenantId tenant, size_t jobs, size_t ranks);

 private:
  struct Usage {
    size_t jobs = 0;
    size_t ranks = 0;
    RateLimit joins{kMaxJoinsPerSecond};
  };

  std::map<TenantId, Usage> usage_;
};

}  // namespace weir
