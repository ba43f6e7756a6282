// The keys that one node, or one reader of a capture, holds for a fabric.
#pragma once

#include <map>

#include "common/fabric/fabric.h"
#include "common/kernels/tenant_key.h"

namespace weir {

// The keys and entropy that a driver passes to its engine, which does no I/O itself.
struct Secrets {
  std::map<std::string, Key> keys;  // by tenant
  Entropy entropy{};
};

inline TenantKey key_of_tenant(const Key& key, const std::string& tenant, CipherSuite suite,
                               const Entropy& entropy = {}) {
  return {key.bytes, "tenant " + tenant, suite, entropy};
}

class Keyring {
 public:
  Keyring(const Fabric& fabric, const Secrets& secrets);

  // Null if this node lacks the tenant's key.
  TenantKey* find(TenantId tenant);
  // Derived from all tenants' keys, so that no tenant can pose as a switch. Null if any is missing.
  TenantKey* between_switches() { return between_switches_ ? &*between_switches_ : nullptr; }
  // The next tenant whose key this node holds, wrapping around.
  std::optional<TenantId> next_held(TenantId after) const;

 private:
  std::map<TenantId, TenantKey> tenants_;
  std::optional<TenantKey> between_switches_;
};

}  // namespace weir
