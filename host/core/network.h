// A host's ports and one more, which leads back to the host itself, and the way to each peer.
// So ranks of one host meet with the same frames and the same code as any others.
#pragma once

#include <map>

#include "common/base/fixed_queue.h"
#include "common/fabric/fabric.h"
#include "common/wire/route.h"

namespace weir {

inline constexpr size_t kLoopbackFrames = 256;

class Network final : public Ports {
 public:
  Network(const Fabric& fabric, const Host& self, Ports& ports);

  Route route_to(const Address& peer, QueuePair queue_pair = kControlQueuePair) const;

  PortId loopback() const { return loopback_; }
  FixedQueue<Packet>& looped_frames() { return looped_frames_; }

  Buffers& buffers() override { return ports_.buffers(); }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ports_.count() + 1; }
  bool has_room(PortId port) const override;
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

 private:
  Ports& ports_;
  Counters& counters_;
  Address address_;
  uint16_t udp_port_;
  PortId loopback_;
  std::map<Ipv4, PortId> neighbours_;  // all others are behind the first port
  FixedQueue<Packet> looped_frames_{kLoopbackFrames};
};

}  // namespace weir
