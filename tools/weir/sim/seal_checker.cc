#include "tools/weir/sim/seal_checker.h"

#include "common/base/error.h"

namespace weir::sim {

Secrets simulated_secrets(const Fabric& fabric, uint64_t seed) {
  Secrets secrets;
  store(secrets.entropy.data(), seed);
  if (!fabric.has_keys()) return secrets;
  for (const Tenant& tenant : fabric.tenants) {
    secrets.keys[tenant.name] = derive_key(bytes_in(tenant.key_file), {}, bytes_in("simulated"));
  }
  return secrets;
}

void SealChecker::check_sent(WeirFrame& frame) {
  if (frame.header.kind == Kind::kRefusal) return;
  if (!frame.sealed) throw Error("all is sealed: a frame left in the clear");
  const TenantKey* const tenant = reader_.key_of(frame);
  if (!reader_.open(frame)) throw Error("all is sealed: a frame left with a wrong key or tag");
  const Seal seal = frame.sealed.seal();
  note_use(*tenant, KeyScope::of(frame.header, seal), seal.counter, frame.sealed.tag());
  if (const auto group = frame.sealed.group())
    note_use(*tenant, KeyScope::of(frame.header, *group), group->counter, group->tag);
}

// Two different tags under one key and nonce mean that the nonce sealed two different messages.
void SealChecker::note_use(const TenantKey& tenant, const KeyScope& scope, uint64_t nonce,
                           const Tag& tag) {
  Uses*& uses = by_scope_[{tenant.id(), scope}];
  if (uses == nullptr) uses = &by_key_[load<Tag>(derive_frame_key(tenant, scope).bytes.data())];
  if (uses->try_emplace(nonce, tag).first->second != tag) {
    throw Error("fresh nonces: one key and nonce ({:#x}) sealed two messages", nonce);
  }
  if (uses->size() > frames_per_key_)
    throw Error("fresh nonces: one key sealed more than {} messages", frames_per_key_);
}

}  // namespace weir::sim
