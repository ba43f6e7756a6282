// Decrypts sealed frames with the key files that the user gave. It finds each key by the key id in
// a frame, with or without the capture's fabric file.
#pragma once

#include <set>

#include "common/transport/frame_keys.h"
#include "tools/weir/inspect/dissect.h"
#include "tools/weir/inspect/keys.h"

namespace weir::inspect {

// The tenant and the key id of a sealed frame.
using KeyUse = std::pair<TenantId, uint32_t>;

class Unsealer {
 public:
  // `tenant` is tried in addition to the tenant that the fabric file gives for a frame.
  Unsealer(const std::vector<Path>& paths, std::string tenant)
      : files_(read_key_files(paths)), tenant_(std::move(tenant)) {}

  // The plaintext lasts until the next call. `fabric` may be null.
  std::optional<ConstBytes> open(const DissectedFrame& frame, const Fabric* fabric);
  // Marks the key file of an untruncated sealed frame as matched, and decrypts nothing.
  void recognise(const DissectedFrame& frame, const Fabric* fabric) {
    find({frame.header.tenant, frame.sealed.seal().key_id}, fabric);
  }
  // Call when the fabric file changes, as key ids that did not match may then do so.
  void forget_unmatched() { unmatched_.clear(); }

  const std::vector<KeyFile>& files() const { return files_; }
  const std::string& tenant() const { return tenant_; }

 private:
  struct CachedKey {
    explicit CachedKey(const TenantKey& from) : key(from), opener(key, 64) {}

    TenantKey key;
    CopyOpener opener;
  };

  CachedKey* find(KeyUse use, const Fabric* fabric);
  void learn(const Fabric& fabric, TenantId tenant, uint32_t id);

  std::vector<KeyFile> files_;
  std::string tenant_;
  std::set<KeyUse> matched_;
  std::set<KeyUse> unmatched_;
  std::map<uint32_t, CachedKey> cache_;
};

}  // namespace weir::inspect
