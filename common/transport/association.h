// A security association: one end's keys for one peer. The keys are derived from a fresh salt of
// each end, so no frame of an earlier association authenticates under them.
//
// Until the peer's salt is known, every frame is replaced by a greeting, an empty handshake frame.
// The peer's salt is fixed by the first frame that echoes the local salt, which cannot be a replay.
#pragma once

#include <bitset>
#include <cstdint>

#include "common/transport/frame_keys.h"
#include "common/wire/endpoint.h"

namespace weir {

// An anti-replay window (RFC 4303, 3.4.3). A counter that is behind the window counts as seen.
class ReplayWindow {
 public:
  static constexpr uint64_t kCounters = 256;

  bool has_seen(uint64_t counter) const {
    return counter <= highest_ && (highest_ - counter >= kCounters || seen_[counter % kCounters]);
  }

  // Call this only after the frame's tag has been verified.
  void note(uint64_t counter) {
    if (counter > highest_ && counter - highest_ >= kCounters) {
      seen_.reset();
      highest_ = counter;
    }
    while (highest_ < counter) seen_[++highest_ % kCounters] = false;
    seen_[counter % kCounters] = true;
  }

 private:
  uint64_t highest_ = 0;
  std::bitset<kCounters> seen_;
};

class Association {
 public:
  explicit Association(TenantKey& tenant);

  Salt salt() const { return salt_; }
  Salt peer() const { return peer_; }
  bool has_peer() const { return peer_ != kNoSalt; }

  void send(Ports& ports, const Route& route, Envelope envelope, ConstBytes payload = {});
  void send(Ports& ports, const Route& route, Envelope envelope, const SharedPayload& payload);
  // Sends the local salt to the peer whose salt is `greeter`, or as a greeting if that is kNoSalt.
  void answer(Ports& ports, const Route& route, Header header, Salt greeter);

  // Whether the frame claims to be under these keys.
  bool is_named_by(const Seal& seal) const {
    return seal.receiver == salt_ && (!has_peer() || seal.sender == peer_);
  }
  // Decrypts a frame that passes `is_named_by`, or the peer's greeting. Returns any drop reason.
  std::optional<Drop> open(RxPacket& packet);
  // Verifies the tag, but neither checks nor updates the replay window.
  bool is_authentic(RxPacket& packet) {
    return opener_.open(packet.envelope.header, packet.sealed, packet.payload.bytes());
  }

 private:
  Sealer next_sealer(const Header& header, Salt receiver);

  uint32_t key_id_;
  Salt salt_;
  Salt peer_ = kNoSalt;
  NonceCounter counter_;
  KeyCache sending_;
  Opener opener_;
  // One for each traffic class, because classes are reordered against each other without limit.
  std::array<ReplayWindow, kTrafficClasses> windows_;
};

}  // namespace weir
