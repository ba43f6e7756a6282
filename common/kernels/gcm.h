// AES-GCM (NIST SP 800-38D) under one key, by IPsec-MB where available and otherwise by OpenSSL.
// One thread owns each Gcm.
#pragma once

#include <memory>
#include <vector>

#include "common/kernels/key.h"

namespace weir {

enum class Cipher : uint8_t { kAes128Gcm, kAes256Gcm };
inline constexpr auto kCipherNames =
    std::to_array<std::string_view>({"aes-128-gcm", "aes-256-gcm"});
constexpr std::string_view name_of(Cipher cipher) {
  return kCipherNames[static_cast<size_t>(cipher)];
}

using Tag = std::array<uint8_t, 16>;

// Four zero bytes and a counter.
struct Nonce {
  explicit Nonce(uint64_t counter) { store_be(&bytes[4], counter); }

  std::array<uint8_t, 12> bytes{};
};

class Gcm {
 public:
  virtual ~Gcm() = default;

  // Encrypts and authenticates. `ciphertext` may be the same buffer as `plaintext`.
  virtual Tag seal(Nonce nonce, ConstBytes associated, ConstBytes plaintext,
                   uint8_t* ciphertext) = 0;
  // Decrypts in place. Returns false if the tag is wrong, and `text` is then garbage.
  [[nodiscard]] virtual bool open(Nonce nonce, ConstBytes associated, Bytes text,
                                  const Tag& tag) = 0;
};

struct GcmLibrary {
  std::string_view name;
  // AES-128 takes the first half of the key.
  std::unique_ptr<Gcm> (*make)(Cipher cipher, const Key& key);
};

// The libraries that were built in and run on this CPU, fastest first.
const std::vector<GcmLibrary>& gcm_libraries();

inline std::unique_ptr<Gcm> make_gcm(Cipher cipher, const Key& key) {
  return gcm_libraries().front().make(cipher, key);
}

}  // namespace weir
