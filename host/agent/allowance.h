// How much of an agent its clients may use. docs/security.md has the figures.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "common/base/rate_limit.h"

namespace weir {

// Letting it go gives back what was taken, on any thread.
using Charge = std::shared_ptr<void>;

struct Usage {
  uint64_t clients = 0;
  uint64_t regions = 0;
  uint64_t bytes = 0;
};

// The kernel's bounds on a process's descriptors, mappings and addresses are above these.
inline constexpr Usage kMostForAgent{4096, 20480, uint64_t{64} << 40};
inline constexpr Usage kMostForUser{1024, 8192, uint64_t{16} << 40};
inline constexpr Usage kMostForClient{1, 4096, uint64_t{1} << 40};
inline constexpr unsigned kMostJoinsOfUser = 8192;  // in a second

class Allowance {
 public:
  // `owner` is like "one user". All that is taken is also taken from `wider`, which outlasts it.
  Allowance(Usage most, std::string owner, Allowance* wider = nullptr)
      : most_(most), owner_(std::move(owner)), wider_(wider) {}

  // Throws an Error that names the limit.
  Charge take(Usage amount);

 private:
  struct Used {
    std::atomic<uint64_t> clients = 0;
    std::atomic<uint64_t> regions = 0;
    std::atomic<uint64_t> bytes = 0;
  };

  Usage most_;
  std::string owner_;
  Allowance* wider_;
  std::shared_ptr<Used> used_ = std::make_shared<Used>();
};

// What all of one user's clients share.
struct UserLimits {
  explicit UserLimits(Allowance* agent) : allowance(kMostForUser, "one user", agent) {}

  Allowance allowance;
  RateLimit joins{kMostJoinsOfUser};
};

}  // namespace weir
