// The keys of frames. All that goes into one, but for the tenant's key, is in the frame itself.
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

// Direct-mapped, over a power of two of places. Two hold one sender's present and previous phase.
class KeyCache {
 public:
  explicit KeyCache(const TenantKey& tenant, size_t places = 2)
      : tenant_(&tenant), places_(places) {}

  Gcm& cipher_for(const KeyScope& scope);

 private:
  struct Place {
    KeyScope scope;
    std::unique_ptr<Gcm> cipher;
  };

  const TenantKey* tenant_;
  std::vector<Place> places_;
};

// Never gives a counter twice, and moves to the next phase before a key is worn out.
class NonceCounter {
 public:
  explicit NonceCounter(const Suite& suite) : frames_per_key_(suite.frames_per_key) {}

  uint64_t take() {
    if (static_cast<uint32_t>(next_) == frames_per_key_)
      next_ = (uint64_t{phase_of(next_)} + 1) << 32;
    return next_++;
  }

 private:
  uint32_t frames_per_key_;
  uint64_t next_ = 0;
};

// Says whether a frame was made with the tenant's key, but not whether it is fresh.
class Opener {
 public:
  explicit Opener(const TenantKey& tenant, size_t places = 2)
      : frames_(tenant, places), groups_(tenant, places) {}

  // Decrypts the payload in place.
  [[nodiscard]] bool open(const Header& header, const SealedParts& parts, Bytes payload);

 private:
  KeyCache frames_;
  KeyCache groups_;
};

// Likewise, for a frame that must stay as it is.
class CopyOpener {
 public:
  explicit CopyOpener(const TenantKey& tenant, size_t places = 2) : opener_(tenant, places) {}

  // The plaintext lasts until the next call.
  std::optional<ConstBytes> open(const Header& header, const SealedParts& parts,
                                 ConstBytes payload);

 private:
  Opener opener_;
  std::vector<uint8_t> plaintext_;
};

}  // namespace weir
