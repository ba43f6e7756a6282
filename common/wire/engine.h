// The boundary between a protocol core and its driver (DPDK or the simulator).
// One thread makes all calls, in both directions. A driver makes no protocol decision.
#pragma once

#include <cstdint>
#include <span>

#include "common/base/time.h"
#include "common/wire/counters.h"
#include "common/wire/packet.h"
#include "common/wire/traffic_class.h"

namespace weir {

enum class PortId : uint16_t {};

constexpr size_t index_of(PortId port) { return static_cast<size_t>(port); }

// What a driver offers its core.
class Ports {
 public:
  virtual ~Ports() = default;

  virtual Buffers& buffers() = 0;
  virtual Counters& counters() = 0;
  virtual size_t count() const = 0;

  // Cores hold chunks back while this is false, so a slow link queues little and drops nothing.
  // Headers and control messages may still be sent. The driver calls `transmit` when room returns.
  virtual bool has_room(PortId port) const = 0;

  // The most that can be on its way from this core to the one at the port's far end.
  virtual size_t backlog_bytes(PortId /*port*/) const { return 0; }

  // Whether the peer has paused the lossless class. Cores know this, and drivers do not.
  virtual bool is_paused(PortId /*port*/) const { return false; }

  virtual void send(PortId port, Packet frame) = 0;

  // Sends head, body and tail as one frame. The body stays the caller's, who may release it at
  // once but must never change it again.
  virtual void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) = 0;
};

// What a core offers its driver.
class Engine {
 public:
  virtual ~Engine() = default;

  // A burst has at most kBurstFrames frames. The core takes those that it wants to keep.
  virtual void receive(PortId port, std::span<Packet> frames, Time now) = 0;

  // Sends what is due, and returns when to call again if nothing else happens first.
  virtual Time transmit(Time now) = 0;
};

inline constexpr size_t kBurstFrames = 32;

}  // namespace weir
