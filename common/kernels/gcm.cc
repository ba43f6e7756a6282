#include "common/kernels/gcm.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#ifdef WEIR_HAS_IPSEC_MB
#include <intel-ipsec-mb.h>
#endif

#include "common/base/check.h"

namespace weir {
namespace {

class OpenSslGcm final : public Gcm {
 public:
  OpenSslGcm(Cipher cipher, const Key& key) {
    const EVP_CIPHER* const kind =
        cipher == Cipher::kAes128Gcm ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
    check(context_ &&
              EVP_CipherInit_ex(context_.get(), kind, nullptr, key.bytes.data(), nullptr, 1) == 1,
          "OpenSSL has AES-GCM");
  }

  Tag seal(Nonce nonce, ConstBytes associated, ConstBytes plaintext, uint8_t* ciphertext) override {
    Tag tag{};
    check(run(true, nonce, associated, plaintext, ciphertext) && finish() &&
              get_or_set_tag(EVP_CTRL_GCM_GET_TAG, tag),
          "OpenSSL encrypts");
    return tag;
  }

  bool open(Nonce nonce, ConstBytes associated, Bytes text, const Tag& tag) override {
    Tag expected = tag;
    return run(false, nonce, associated, text, text.data()) &&
           get_or_set_tag(EVP_CTRL_GCM_SET_TAG, expected) && finish();
  }

 private:
  bool run(bool encrypts, Nonce nonce, ConstBytes associated, ConstBytes from, uint8_t* to) {
    return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, nonce.bytes.data(),
                             encrypts ? 1 : 0) == 1 &&
           update(associated, nullptr) && update(from, to);
  }
  bool update(ConstBytes from, uint8_t* to) {
    int written = 0;
    return from.empty() || EVP_CipherUpdate(context_.get(), to, &written, from.data(),
                                            static_cast<int>(from.size())) == 1;
  }
  bool finish() {
    Tag unused{};
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), unused.data(), &written) == 1;
  }
  bool get_or_set_tag(int direction, Tag& tag) {
    return EVP_CIPHER_CTX_ctrl(context_.get(), direction, sizeof tag, tag.data()) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(),
                                                                      EVP_CIPHER_CTX_free};
};

#ifdef WEIR_HAS_IPSEC_MB

// The manager serves only as a table of functions for this CPU. Null without AES-NI.
const IMB_MGR* ipsec_mb() {
  static const IMB_MGR* const kManager = []() -> IMB_MGR* {
    IMB_MGR* const manager = __builtin_cpu_supports("aes") ? alloc_mb_mgr(0) : nullptr;
    if (manager == nullptr) return nullptr;
    init_mb_mgr_auto(manager, nullptr);
    return imb_get_errno(manager) == 0 ? manager : nullptr;
  }();
  return kManager;
}

class IpsecMbGcm final : public Gcm {
 public:
  IpsecMbGcm(Cipher cipher, const Key& key) {
    const IMB_MGR& table = *ipsec_mb();
    const bool is_aes128 = cipher == Cipher::kAes128Gcm;
    (is_aes128 ? table.gcm128_pre : table.gcm256_pre)(key.bytes.data(), &schedule_);
    encrypt_ = is_aes128 ? table.gcm128_enc : table.gcm256_enc;
    decrypt_ = is_aes128 ? table.gcm128_dec : table.gcm256_dec;
  }
  IpsecMbGcm(const IpsecMbGcm&) = delete;
  IpsecMbGcm& operator=(const IpsecMbGcm&) = delete;
  ~IpsecMbGcm() override { OPENSSL_cleanse(&schedule_, sizeof schedule_); }

  Tag seal(Nonce nonce, ConstBytes associated, ConstBytes plaintext, uint8_t* ciphertext) override {
    Tag tag{};
    run(encrypt_, nonce, associated, plaintext, ciphertext, tag);
    return tag;
  }

  // IPsec-MB does not verify tags: it writes the one that it computes, or none on an error. So
  // `computed` starts out different from `tag`.
  bool open(Nonce nonce, ConstBytes associated, Bytes text, const Tag& tag) override {
    Tag computed{static_cast<uint8_t>(~tag[0])};
    run(decrypt_, nonce, associated, text, text.data(), computed);
    return CRYPTO_memcmp(computed.data(), tag.data(), tag.size()) == 0;
  }

 private:
  void run(aes_gcm_enc_dec_t function, Nonce nonce, ConstBytes associated, ConstBytes from,
           uint8_t* to, Tag& tag) const {
    gcm_context_data context;
    function(&schedule_, &context, to, from.data(), from.size(), nonce.bytes.data(),
             associated.data(), associated.size(), tag.data(), tag.size());
  }

  alignas(64) gcm_key_data schedule_;
  aes_gcm_enc_dec_t encrypt_;
  aes_gcm_enc_dec_t decrypt_;
};

#endif

template <class Kind>
std::unique_ptr<Gcm> make(Cipher cipher, const Key& key) {
  return std::make_unique<Kind>(cipher, key);
}

}  // namespace

const std::vector<GcmLibrary>& gcm_libraries() {
  static const std::vector<GcmLibrary> kLibraries = [] {
    std::vector<GcmLibrary> libraries;
#ifdef WEIR_HAS_IPSEC_MB
    if (ipsec_mb() != nullptr) libraries.push_back({"ipsec-mb", make<IpsecMbGcm>});
#endif
    libraries.push_back({"openssl", make<OpenSslGcm>});
    return libraries;
  }();
  return kLibraries;
}

}  // namespace weir
