// What follows the payload of a sealed frame, and what its tag covers. docs/protocol.md has both.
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

// Of a payload that was sealed once for many frames.
struct GroupSeal {
  Salt salt{};
  uint64_t counter = 0;
  Tag tag{};
};

// A counter's upper half says which of its sender's keys it belongs to.
constexpr uint32_t phase_of(uint64_t counter) { return static_cast<uint32_t>(counter >> 32); }

// From the IP addresses to the end of the Weir header.
inline constexpr size_t kCoveredHeadBytes = 2 * sizeof(Ipv4) + kUdpBytes + kBthBytes + kHeaderBytes;

// The parts of a frame around its payload. Both are empty in a clear one.
struct SealedParts {
  explicit operator bool() const { return !trailer.empty(); }
  Seal seal() const;
  Tag tag() const { return load<Tag>(trailer.last(sizeof(Tag)).data()); }
  std::optional<GroupSeal> group() const;

  ConstBytes head;
  ConstBytes trailer;
};

// Empty if the packet has no room for the trailer that its header promises.
std::optional<std::pair<ConstBytes, SealedParts>> split_payload(const Ipv4Packet& packet,
                                                                const RocePacket& roce,
                                                                Sealing sealing);

// GCM's associated data: all of those parts but the tag, and what the network may change.
class Associated {
 public:
  explicit Associated(const SealedParts& parts);

  ConstBytes bytes() const { return std::span(bytes_).first(size_); }

 private:
  std::array<uint8_t, kCoveredHeadBytes + kSealBytes + kGroupSealBytes> bytes_;
  size_t size_;
};

// One use of a key.
struct Sealer {
  Gcm& cipher;
  Seal seal;

  // Encrypts `plaintext` to `ciphertext`, and writes the trailer for a frame with that head.
  void write(const uint8_t* head, const GroupSeal* group, ConstBytes plaintext, uint8_t* ciphertext,
             uint8_t* trailer) const;
};

}  // namespace weir
