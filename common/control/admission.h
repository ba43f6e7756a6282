// The limits on joining. Each tenant with a key has its own; without keys, all share one set.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/rate_limit.h"
#include "common/wire/header.h"

namespace weir {

// These two count jobs that ended in the last ten seconds, too.
inline constexpr size_t kMostJobs = 8192;
inline constexpr size_t kMostSeats = 1 << 16;
inline constexpr unsigned kMostJoinsPerSecond = 1 << 15;

class Admission {
 public:
  // Counts one more rank, or names the limit that it would pass.
  std::optional<std::string> admit(TenantId tenant, bool opens_job, Time now);

  // For counting afresh what the controller still remembers.
  void clear_counts();
  void count(TenantId tenant, size_t jobs, size_t seats);

 private:
  struct Usage {
    size_t jobs = 0;
    size_t seats = 0;
    RateLimit joins{kMostJoinsPerSecond};
  };

  std::map<TenantId, Usage> usage_;
};

}  // namespace weir
