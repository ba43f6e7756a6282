// Decrypts any sealed frame as a passive observer that holds the tenants' keys.
#pragma once

#include "common/transport/frame_keys.h"
#include "common/transport/keyring.h"
#include "common/wire/frame.h"

namespace weir {

class SealReader {
 public:
  SealReader(const Fabric& fabric, const Secrets& secrets) : keyring_(fabric, secrets) {}
  SealReader(const SealReader&) = delete;
  SealReader& operator=(const SealReader&) = delete;

  // The key of a sealed frame, or null if the reader lacks it.
  const TenantKey* key_of(const WeirFrame& frame) {
    for (const TenantKey* const key :
         {keyring_.find(frame.header.tenant), keyring_.between_switches()}) {
      if (key != nullptr && key->id() == frame.sealed.seal().key_id) return key;
    }
    return nullptr;
  }

  // Points the frame's payload at its plaintext, valid until the next call. False on failure.
  bool open(WeirFrame& frame) {
    constexpr size_t kCachedKeys = 4096;
    const TenantKey* const key = key_of(frame);
    if (key == nullptr) return false;
    CopyOpener& opener = openers_.try_emplace(key, *key, kCachedKeys).first->second;
    const auto plaintext = opener.open(frame.header, frame.sealed, frame.payload);
    if (plaintext) frame.payload = *plaintext;
    return plaintext.has_value();
  }

 private:
  Keyring keyring_;
  std::map<const TenantKey*, CopyOpener> openers_;
};

}  // namespace weir
