// A tenant's master key on one node, from which the node derives its salts and all frame keys. The
// node's engine owns it.
#pragma once

#include "common/base/published.h"
#include "common/kernels/gcm.h"

namespace weir {

// One end's public input to the derivation of a connection's keys. Zero means not yet known.
enum class Salt : uint64_t {};
inline constexpr Salt kNoSalt{};

// The seed of a node's salts. It must differ each time the node starts, but need not be secret.
using Entropy = std::array<uint8_t, 16>;

// RFC 9001's limit for AES-GCM.
inline constexpr uint32_t kMaxFramesPerKey = 1U << 23;

struct CipherSuite {
  Cipher cipher = Cipher::kAes128Gcm;
  uint32_t frames_per_key = kMaxFramesPerKey;

  bool operator==(const CipherSuite&) const = default;
};

class TenantKey {
 public:
  // The tenant's `name` enters the derivation, so one key file under two names gives unrelated
  // keys.
  TenantKey(ConstBytes material, std::string_view name, CipherSuite suite, const Entropy& entropy)
      : secret_(derive_key(material, {},
                           bytes_in(std::string(name_of(suite.cipher)) + " " + std::string(name)))),
        id_(load_be<uint32_t>(derive({}, bytes_in("id")).bytes.data())),
        suite_(suite),
        entropy_(entropy) {}

  const Key& secret() const { return secret_; }
  // A public fingerprint, by which a receiver tells a wrong key from an altered frame.
  uint32_t id() const { return id_; }
  const CipherSuite& suite() const { return suite_; }

  Key derive(ConstBytes salt, ConstBytes info) const {
    return derive_key(secret_.bytes, salt, info);
  }

  // Any core may call this.
  Salt fresh_salt() {
    std::array<uint8_t, sizeof(Entropy) + sizeof salts_made_> unique{};
    store(unique.data(), entropy_);
    store(&unique[sizeof(Entropy)], take_number_atomically(salts_made_));
    return Salt{
        std::max<uint64_t>(1, load<uint64_t>(derive(unique, bytes_in("salt")).bytes.data()))};
  }

 private:
  Key secret_;
  uint32_t id_;
  CipherSuite suite_;
  Entropy entropy_;
  uint64_t salts_made_ = 0;
};

}  // namespace weir
