#include "common/kernels/key.h"

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

#include <charconv>
#include <memory>

#include "common/base/check.h"
#include "common/base/error.h"

namespace weir {
namespace {

constexpr uint16_t kVersion = 1;

// Strips the byte-order mark and whitespace that editors add.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// Consumes "N:" and returns N, or else zero. The colon is required so that an error never prints
// digits of the key as a version.
uint16_t take_version(std::string_view& text) {
  uint16_t version = 0;
  const char* const end = std::from_chars(text.begin(), text.end(), version).ptr;
  if (end == text.end() || *end != ':') return 0;
  text = {end + 1, text.end()};
  return version;
}

bool read_hex(std::string_view digits, Bytes bytes) {
  if (digits.size() != 2 * bytes.size()) return false;
  for (uint8_t& byte : bytes) {
    if (std::from_chars(digits.begin(), digits.begin() + 2, byte, 16).ptr != digits.begin() + 2)
      return false;
    digits.remove_prefix(2);
  }
  return true;
}

OSSL_PARAM parameter(const char* name, ConstBytes bytes) {
  static uint8_t nothing = 0;
  return OSSL_PARAM_construct_octet_string(
      name, bytes.empty() ? &nothing : const_cast<uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace

Key::~Key() { OPENSSL_cleanse(bytes.data(), bytes.size()); }

std::string format_key(const Key& key) {
  return fmt::format("{}{}:{:02x}\n", kKeyPrefix, kVersion, fmt::join(key.bytes, ""));
}

Key parse_key(std::string_view text) {
  text = trimmed(text);
  if (!text.starts_with(kKeyPrefix))
    throw Error("it holds no Weir key; make one with `weir keygen`");
  text.remove_prefix(kKeyPrefix.size());
  const uint16_t version = take_version(text);
  if (version > kVersion) {
    throw Error("its key has version {}, but Weir {} reads only version {}; upgrade Weir", version,
                WEIR_VERSION, kVersion);
  }
  Key key;
  if (version != kVersion || !read_hex(text, key.bytes)) {
    throw Error("its key is damaged, and is not 64 hexadecimal digits; copy the file again");
  }
  return key;
}

Key derive_key(ConstBytes secret, ConstBytes salt, ConstBytes info) {
  static EVP_KDF* const kHkdf = EVP_KDF_fetch(nullptr, OSSL_KDF_NAME_HKDF, nullptr);
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(kHkdf),
                                                                     EVP_KDF_CTX_free);
  std::string digest = OSSL_DIGEST_NAME_SHA2_256;
  const std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
      parameter(OSSL_KDF_PARAM_KEY, secret), parameter(OSSL_KDF_PARAM_SALT, salt),
      parameter(OSSL_KDF_PARAM_INFO, info), OSSL_PARAM_construct_end()};
  Key key;
  check(context && EVP_KDF_derive(context.get(), key.bytes.data(), key.bytes.size(),
                                  parameters.data()) == 1,
        "OpenSSL has HKDF with SHA-256");
  return key;
}

}  // namespace weir
