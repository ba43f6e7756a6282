// A host's ports and one more, which leads back to the host itself, and the way to each peer.
// So ranks of one host meet with the same frames and the same code as any others.
#pragma once

#include <deque>

#include "common/base/fixed_queue.h"
#include "common/route/link_monitor.h"
#include "common/route/router.h"
#include "common/wire/pause.h"

namespace weir {

inline constexpr size_t kLoopbackFrames = 1024;

class Network final : public Ports {
 public:
  Network(const Fabric& fabric, const Topology& topology, const Host& self, Ports& ports,
          Guard* guard);

  Route route_to(const Address& peer, QueuePair queue_pair = kControlQueuePair) const;

  const PortChooser* chooser() const { return router_.chooser(); }
  const Router& router() const { return router_; }
  const LinkMonitor& links() const { return links_; }

  // Sees every frame, and takes those that concern only their link: pauses and hellos.
  bool take_link_frame(PortId port, const Ethernet& ethernet, ConstBytes frame, Time now);
  void take_sealed_hello(const Message& message) { links_.receive(message); }
  // Sends hellos, ends the pauses that are over, and returns when to call again.
  Time advance(Time now);

  PortId loopback() const { return loopback_; }
  FixedQueue<Packet>& looped_frames() { return looped_frames_; }

  Buffers& buffers() override { return ports_.buffers(); }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ports_.count() + 1; }
  bool has_room(PortId port) const override;
  bool is_paused(PortId port) const override { return pauses_[index_of(port)].is_paused(); }
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

 private:
  Ports& ports_;
  Counters& counters_;
  LinkMonitor links_;
  Router router_;
  PortId loopback_;
  std::deque<PauseTimer> pauses_;
  FixedQueue<Packet> looped_frames_{kLoopbackFrames};
};

}  // namespace weir
