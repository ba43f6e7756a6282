// Link-state hellos, by which neighbours show that their link is alive and gossip the state of
// other links. A hello is never forwarded.
#pragma once

#include <span>

#include "common/wire/engine.h"
#include "common/wire/ethernet.h"
#include "common/wire/key_provider.h"

namespace weir {

// IEEE 802's first local experimental EtherType.
inline constexpr uint16_t kEtherTypeHello = 0x88b5;
// IEEE 802.1Q's nearest-bridge group address, which no bridge forwards.
inline constexpr Mac kHelloAddress{{0x01, 0x80, 0xc2, 0, 0, 0x0e}};

// As many as fit in a sealed hello at kMinMtu.
inline constexpr size_t kMaxHelloRecords = 128;

struct LinkRecord {
  uint32_t end = 0;      // twice the link's number, plus its side
  uint32_t changes = 0;  // up and down transitions so far; odd while the end is down

  bool operator==(const LinkRecord&) const = default;
};

struct LinkHello {
  uint32_t end = 0;     // the sender's end of this link
  uint64_t digest = 0;  // of all the records that the sender holds
  size_t count = 0;
  std::array<LinkRecord, kMaxHelloRecords> room;

  std::span<const LinkRecord> records() const { return std::span(room).first(count); }
};

inline bool is_hello(const Ethernet& ethernet) {
  return ethernet.type == kEtherTypeHello && ethernet.destination == kHelloAddress;
}

void send_hello(Ports& ports, PortId port, const Mac& source, const LinkHello& hello);

void send_hello(Ports& ports, PortId port, KeyProvider& key_provider, Ipv4 neighbour,
                const LinkHello& hello);

// `body` is what follows the Ethernet header, or a sealed frame's payload. Returns the reason to
// drop the hello, if any.
std::optional<Drop> parse_hello(ConstBytes body, LinkHello& hello);

}  // namespace weir
