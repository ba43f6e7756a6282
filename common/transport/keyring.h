// The keys that one node, or one reader of a capture, holds for a fabric.
#pragma once

#include <map>

#include "common/fabric/fabric.h"
#include "common/kernels/tenant_key.h"

namespace weir {

// What a driver brings its core.
struct Secrets {
  std::map<std::string, Key> keys;  // by tenant
  Entropy entropy{};
};

inline TenantKey key_of_tenant(const Key& key, const std::string& tenant, Suite suite,
                               const Entropy& entropy = {}) {
  return {key.bytes, "tenant " + tenant, suite, entropy};
}

class Keyring {
 public:
  Keyring(const Fabric& fabric, const Secrets& secrets);

  // These are null if it is not held.
  TenantKey* find(TenantId tenant);
  // It is made of all tenants' keys, so no one of them can speak as a switch to a switch.
  TenantKey* between_switches() { return between_switches_ ? &*between_switches_ : nullptr; }
  // The first tenant after this one whose key is held, going round.
  std::optional<TenantId> next_held(TenantId after) const;

 private:
  std::map<TenantId, TenantKey> tenants_;
  std::optional<TenantKey> between_switches_;
};

}  // namespace weir
