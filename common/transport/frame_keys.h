// Derives and caches frame keys. Apart from the tenant's key, every input is in the frame itself.
#pragma once

#include "common/wire/seal.h"

namespace weir {

struct KeyScope {
  static KeyScope of(const Header& header, const Seal& seal) {
    return {false, seal.sender, seal.receiver, header.epoch, header.lane, phase_of(seal.counter)};
  }
  static KeyScope of(const Header& header, const GroupSeal& group) {
    return {true, group.salt, kNoSalt, header.epoch, header.lane, phase_of(group.counter)};
  }

  bool is_group = false;
  Salt sender{};
  Salt receiver{};
  Epoch epoch;
  uint16_t lane = 0;
  uint32_t phase = 0;

  auto operator<=>(const KeyScope&) const = default;
};

Key derive_frame_key(const TenantKey& tenant, const KeyScope& scope);

// A direct-mapped cache of 2^n ciphers. Two entries hold one sender's current and previous phase.
class KeyCache {
 public:
  explicit KeyCache(const TenantKey& tenant, size_t entries = 2)
      : tenant_(&tenant), entries_(entries) {}

  Gcm& cipher_for(const KeyScope& scope);

 private:
  struct Entry {
    KeyScope scope;
    std::unique_ptr<Gcm> cipher;
  };

  const TenantKey* tenant_;
  std::vector<Entry> entries_;
};

// Never repeats a nonce, and moves to the next phase, and so key, after `frames_per_key` frames.
class NonceCounter {
 public:
  explicit NonceCounter(const CipherSuite& suite) : frames_per_key_(suite.frames_per_key) {}

  uint64_t take() {
    if (static_cast<uint32_t>(next_) == frames_per_key_)
      next_ = (uint64_t{phase_of(next_)} + 1) << 32;
    return next_++;
  }

 private:
  uint32_t frames_per_key_;
  uint64_t next_ = 0;
};

// Authenticates and decrypts frames under a tenant's key. It does not detect replays.
class Opener {
 public:
  explicit Opener(const TenantKey& tenant, size_t entries = 2)
      : frames_(tenant, entries), groups_(tenant, entries) {}

  // Decrypts the payload in place.
  [[nodiscard]] bool open(const Header& header, const SealedParts& parts, Bytes payload);

 private:
  KeyCache frames_;
  KeyCache groups_;
};

// An Opener that decrypts into a copy, and leaves the frame unchanged.
class CopyOpener {
 public:
  explicit CopyOpener(const TenantKey& tenant, size_t entries = 2) : opener_(tenant, entries) {}

  // The plaintext is valid until the next call.
  std::optional<ConstBytes> open(const Header& header, const SealedParts& parts,
                                 ConstBytes payload);

 private:
  Opener opener_;
  std::vector<uint8_t> plaintext_;
};

}  // namespace weir
