// The trailer of a sealed (AES-GCM) frame, and what its tag covers. docs/protocol.md has both.
#pragma once

#include <optional>

#include "common/kernels/tenant_key.h"
#include "common/wire/header.h"

namespace weir {

struct Seal {
  uint32_t key_id = 0;
  Salt sender{};
  Salt receiver{};
  uint64_t counter = 0;
};

// The salt, nonce counter and tag of a payload that was encrypted once for many receivers.
struct GroupSeal {
  Salt salt{};
  uint64_t counter = 0;
  Tag tag{};
};

// The upper half of a nonce counter is the key phase, which rises each time the sender rekeys.
constexpr uint32_t phase_of(uint64_t counter) { return static_cast<uint32_t>(counter >> 32); }

// The authenticated headers: from the IP addresses to the end of the Weir header.
inline constexpr size_t kCoveredHeadBytes = 2 * sizeof(Ipv4) + kUdpBytes + kBthBytes + kHeaderBytes;

// The authenticated parts of a frame, around its payload. Both are empty in an unsealed frame.
struct SealedParts {
  explicit operator bool() const { return !trailer.empty(); }
  Seal seal() const;
  Tag tag() const { return load<Tag>(trailer.last(sizeof(Tag)).data()); }
  std::optional<GroupSeal> group() const;

  ConstBytes head;
  ConstBytes trailer;
};

// Splits a packet into its payload and its SealedParts. Empty if a sealed packet is too short for
// its trailer, or has IP options.
std::optional<std::pair<ConstBytes, SealedParts>> split_payload(const Ipv4Packet& packet,
                                                                const RocePacket& roce,
                                                                Sealing sealing);

// GCM's associated data: the SealedParts without the tag, and with the fields that the network may
// change set to zero.
class AssociatedData {
 public:
  explicit AssociatedData(const SealedParts& parts);

  ConstBytes bytes() const { return std::span(bytes_).first(size_); }

 private:
  std::array<uint8_t, kCoveredHeadBytes + kSealBytes + kGroupSealBytes> bytes_;
  size_t size_;
};

// A cipher and the trailer's fields, for sealing exactly one frame: the counter is its nonce.
struct Sealer {
  Gcm& cipher;
  Seal seal;

  // Encrypts `plaintext` to `ciphertext`, and writes the trailer for a frame with that head.
  void write(const uint8_t* head, const GroupSeal* group, ConstBytes plaintext, uint8_t* ciphertext,
             uint8_t* trailer) const;
};

}  // namespace weir
