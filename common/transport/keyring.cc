#include "common/transport/keyring.h"

#include <openssl/crypto.h>

namespace weir {

Keyring::Keyring(const Fabric& fabric, const Secrets& secrets) {
  if (!fabric.has_keys()) return;
  std::vector<uint8_t> all;
  all.reserve(fabric.tenants.size() * sizeof(Key));
  for (const Tenant& tenant : fabric.tenants) {
    const auto key = secrets.keys.find(tenant.name);
    if (key == secrets.keys.end()) continue;
    const TenantKey held = key_of_tenant(key->second, tenant.name, fabric.suite, secrets.entropy);
    all.insert(all.end(), held.secret().bytes.begin(), held.secret().bytes.end());
    tenants_.emplace(*fabric.id_of(tenant.name), held);
  }
  if (tenants_.size() == fabric.tenants.size())
    between_switches_.emplace(all, "switches", fabric.suite, secrets.entropy);
  OPENSSL_cleanse(all.data(), all.size());
}

TenantKey* Keyring::find(TenantId tenant) {
  const auto found = tenants_.find(tenant);
  return found == tenants_.end() ? nullptr : &found->second;
}

std::optional<TenantId> Keyring::next_held(TenantId after) const {
  if (tenants_.empty()) return {};
  const auto next = tenants_.upper_bound(after);
  return (next == tenants_.end() ? tenants_.begin() : next)->first;
}

}  // namespace weir
