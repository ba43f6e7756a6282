#include "common/transport/frame_keys.h"

namespace weir {

Key derive_frame_key(const TenantKey& tenant, const KeyScope& scope) {
  std::array<uint8_t, 16> salt{};
  store_be(salt.data(), static_cast<uint64_t>(scope.sender));
  store_be(&salt[8], static_cast<uint64_t>(scope.receiver));
  std::array<uint8_t, 17> info{};
  copy_bytes(info.data(), bytes_in(scope.is_group ? "group" : "frame"));
  store_be(&info[5], scope.epoch.counter);
  store_be(&info[9], scope.epoch.controller);
  store_be(&info[11], scope.lane);
  store_be(&info[13], scope.phase);
  return tenant.derive(salt, info);
}

Gcm& KeyCache::cipher_for(const KeyScope& scope) {
  Entry& entry =
      entries_[(static_cast<uint64_t>(scope.sender) + scope.phase) & (entries_.size() - 1)];
  if (!entry.cipher || entry.scope != scope) {
    entry = {scope, make_gcm(tenant_->suite().cipher, derive_frame_key(*tenant_, scope))};
  }
  return *entry.cipher;
}

// Any member of a group could forge the group tag, so the connection's own tag covers it too.
bool Opener::open(const Header& header, const SealedParts& parts, Bytes payload) {
  const Seal seal = parts.seal();
  const std::optional<GroupSeal> group = parts.group();
  Gcm& own = frames_.cipher_for(KeyScope::of(header, seal));
  if (!own.open(Nonce(seal.counter), AssociatedData(parts).bytes(), group ? Bytes() : payload,
                parts.tag()))
    return false;
  return !group || groups_.cipher_for(KeyScope::of(header, *group))
                       .open(Nonce(group->counter), {}, payload, group->tag);
}

std::optional<ConstBytes> CopyOpener::open(const Header& header, const SealedParts& parts,
                                           ConstBytes payload) {
  plaintext_.assign(payload.begin(), payload.end());
  if (!opener_.open(header, parts, plaintext_)) return {};
  return plaintext_;
}

}  // namespace weir
