// The invariants of a fabric with keys, checked on every frame that a node makes.
#pragma once

#include <unordered_map>

#include "common/transport/seal_reader.h"

namespace weir::sim {

// Keys that are the same for every node and run. `seed` is the entropy, and differs for each boot.
Secrets simulated_secrets(const Fabric& fabric, uint64_t seed);

class SealChecker {
 public:
  explicit SealChecker(const Fabric& fabric)
      : frames_per_key_(fabric.suite.frames_per_key),
        reader_(fabric, simulated_secrets(fabric, 0)) {}

  // Leaves the plaintext as the frame's payload. Throws an Error that names the invariant.
  void check_sent(WeirFrame& frame);

 private:
  // The tag that each nonce produced.
  using Uses = std::unordered_map<uint64_t, Tag>;

  void note_use(const TenantKey& tenant, const KeyScope& scope, uint64_t nonce, const Tag& tag);

  uint32_t frames_per_key_;
  SealReader reader_;
  // Indexed by the derived key itself, to catch two scopes that derive the same key.
  std::map<Tag, Uses> by_key_;
  std::map<std::pair<uint32_t, KeyScope>, Uses*> by_scope_;
};

}  // namespace weir::sim
