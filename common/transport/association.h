// One end's keys for talking to one peer. They come from a salt of each end, so no frame of an
// earlier association fits them.
//
// Until it knows the peer's salt, all that it sends goes as a greeting, with no content. It learns
// that salt, once and for all, from the first frame that names its own, which cannot be a replay.
#pragma once

#include "common/transport/frame_keys.h"
#include "common/transport/replay_window.h"
#include "common/wire/endpoint.h"

namespace weir {

class Association {
 public:
  explicit Association(TenantKey& tenant);

  Salt salt() const { return salt_; }
  Salt peer() const { return peer_; }
  bool has_peer() const { return peer_ != kNoSalt; }

  void send(Ports& ports, const Route& route, Envelope envelope, ConstBytes payload = {});
  void send(Ports& ports, const Route& route, Envelope envelope, const SharedPayload& payload);
  // Tells its salt to the owner of another.
  void answer(Ports& ports, const Route& route, Header header, Salt greeter);

  // Whether the frame claims to be under these keys.
  bool is_named_by(const Seal& seal) const {
    return seal.receiver == salt_ && (!has_peer() || seal.sender == peer_);
  }
  // Decrypts a frame that names it, or one of its peer's greetings. Otherwise it says why not.
  std::optional<Drop> open(RxPacket& packet);
  // Checks only the tag, and remembers nothing.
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
  // Classes overtake each other by any distance.
  std::array<ReplayWindow, kTrafficClasses> windows_;
};

}  // namespace weir
