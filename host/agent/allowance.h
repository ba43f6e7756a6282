// Resource limits for an agent's clients, nested: each communicator, each user, and the whole
// agent. docs/security.md has the figures.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "common/base/rate_limit.h"

namespace weir {

// Returns what was taken when it is destroyed, which any thread may do.
using Charge = std::shared_ptr<void>;

struct Usage {
  uint64_t clients = 0;
  uint64_t regions = 0;
  uint64_t bytes = 0;
};

// These stay below the kernel's limits on a process's descriptors, mappings and address space.
inline constexpr Usage kMaxForAgent{4096, 20480, uint64_t{64} << 40};
inline constexpr Usage kMaxForUser{1024, 8192, uint64_t{16} << 40};
inline constexpr Usage kMaxForClient{1, 4096, uint64_t{1} << 40};
inline constexpr unsigned kMaxJoinsPerUser = 8192;  // per second

class Allowance {
 public:
  // `owner` is for error messages, such as "one user". Every charge also counts against `parent`,
  // which must outlive this allowance.
  Allowance(Usage limits, std::string owner, Allowance* parent = nullptr)
      : limits_(limits), owner_(std::move(owner)), parent_(parent) {}

  // Throws an Error that names the limit.
  Charge take(Usage amount);

 private:
  struct Used {
    std::atomic<uint64_t> clients = 0;
    std::atomic<uint64_t> regions = 0;
    std::atomic<uint64_t> bytes = 0;
  };

  Usage limits_;
  std::string owner_;
  Allowance* parent_;
  std::shared_ptr<Used> used_ = std::make_shared<Used>();
};

// What all of one user's clients share.
struct UserLimits {
  explicit UserLimits(Allowance* agent) : allowance(kMaxForUser, "one user", agent) {}

  Allowance allowance;
  RateLimit joins{kMaxJoinsPerUser};
};

}  // namespace weir
