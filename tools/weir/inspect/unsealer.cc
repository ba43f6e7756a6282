#include "tools/weir/inspect/unsealer.h"

namespace weir::inspect {
namespace {

constexpr size_t kMaxUnmatched = 4096;
constexpr size_t kMaxCachedKeys = 128;

// The keys in `files` that match the tenants and key ids in `uses`.
Secrets match_keys(const Fabric& fabric, std::span<KeyFile> files, const std::set<KeyUse>& uses) {
  Secrets secrets;
  for (const auto& [tenant, id] : uses) {
    if (tenant == kNoTenant || index_of(tenant) > fabric.tenants.size()) continue;
    const std::string& name = fabric.tenants[index_of(tenant) - 1].name;
    if (const KeyFile* const file = match_key(files, name, fabric.suite, id))
      secrets.keys[name] = file->key;
  }
  return secrets;
}

}  // namespace

std::optional<ConstBytes> Unsealer::open(const DissectedFrame& frame, const Fabric* fabric) {
  if (!frame.sealed) return {};
  CachedKey* const cached = find({frame.header.tenant, frame.sealed.seal().key_id}, fabric);
  if (cached == nullptr) return {};
  return cached->opener.open(frame.header, frame.sealed, frame.payload);
}

Unsealer::CachedKey* Unsealer::find(KeyUse use, const Fabric* fabric) {
  if (files_.empty()) return nullptr;
  const auto [tenant, id] = use;
  if (!cache_.contains(id) && !unmatched_.contains(use)) {
    if (unmatched_.size() >= kMaxUnmatched) unmatched_.clear();
    if (cache_.size() >= kMaxCachedKeys) {
      cache_.clear();
      matched_.clear();
    }
    if (fabric != nullptr) learn(*fabric, tenant, id);
    for (const Cipher cipher : {Cipher::kAes128Gcm, Cipher::kAes256Gcm}) {
      if (!cache_.contains(id))
        learn({.suite = {cipher}, .tenants = {{.name = tenant_, .key_file = "given"}}}, TenantId{1},
              id);
    }
    if (!cache_.contains(id)) unmatched_.insert(use);
  }
  const auto found = cache_.find(id);
  return found == cache_.end() ? nullptr : &found->second;
}

// The key between switches is derived from all tenants' keys, so it is known only once the last of
// them has been matched.
void Unsealer::learn(const Fabric& fabric, TenantId tenant, uint32_t id) {
  if (match_keys(fabric, files_, {{tenant, id}}).keys.empty()) return;
  matched_.emplace(tenant, id);
  Keyring keyring(fabric, match_keys(fabric, files_, matched_));
  for (const TenantKey* const key : {keyring.find(tenant), keyring.between_switches()}) {
    if (key != nullptr) cache_.try_emplace(key->id(), *key);
  }
}

}  // namespace weir::inspect
