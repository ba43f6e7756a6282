// A switch's ports behind their egress queues, with ECN and PFC. The main core owns them.
//
// A frame bypasses the queues if they are empty and its port has room. Results wait in their slots,
// apart from a few that are fair-queued with forwarded frames, so aggregation never waits on a
// queue.
#pragma once

#include <deque>

#include "common/base/random.h"
#include "common/fabric/fabric.h"
#include "common/wire/ethernet.h"
#include "common/wire/pause.h"
#include "common/wire/traffic_class.h"
#include "switch/datapath/egress.h"
#include "switch/datapath/shared_buffer.h"

namespace weir {

// Sets ECN CE (RFC 3168) as RED does: the probability rises with the queue's length. By default it
// reaches 1 before the queue would drop or pause.
class EcnMarker {
 public:
  EcnMarker(const Switch& self, uint64_t seed)
      : least_(self.ecn_min()), most_(self.ecn_max()), random_(seed) {}

  // Returns whether it marked the frame.
  bool maybe_mark(Bytes frame, uint64_t queued_bytes);

 private:
  uint64_t least_;
  uint64_t most_;
  Random random_;
};

// The most packet buffers that a switch's shared buffer and headroom can hold.
size_t frames_in_buffer(const Fabric& fabric, const Switch& self);

class QueuedPorts final : public Ports {
 public:
  QueuedPorts(const Fabric& fabric, const Switch& self, Ports& ports);

  void forward(PortId from, PortId to, Packet frame);
  void receive_pause(PortId port, const Ethernet& ethernet, ConstBytes frame, Time now);

  // Drops the frames queued for a dead link, which would otherwise keep their senders paused.
  void discard(PortId port);

  // Drains the queues, pauses and resumes peers, and returns the next deadline.
  Time transmit(Time now);

  uint64_t queued_bytes(PortId port) const { return states_[index_of(port)].egress.bytes(); }
  uint64_t queued_bytes() const { return queued_bytes_; }
  size_t queued_frames() const { return queued_frames_; }

  // For the switch's own frames.
  Buffers& buffers() override { return ports_.buffers(); }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ports_.count(); }
  bool has_fast_path() const override { return ports_.has_fast_path(); }
  bool has_room(PortId port) const override;
  bool is_paused(PortId port) const override { return states_[index_of(port)].pause.is_paused(); }
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

 private:
  struct PortState {
    uint64_t bits_per_second = 0;
    PauseTimer pause;
    Egress egress;
    Time renew_pause_at = kNever;  // while its peer is paused
    bool is_busy = false;
  };

  std::optional<Queue> queue_for_own(PortId port, ConstBytes frame) const;
  void send_or_queue_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail);
  void push(PortId port, Queue queue, QueuedFrame queued);
  void wake(PortId port);
  void drain(PortId port);
  void release(Queue queue, const QueuedFrame& queued);
  void pause_or_resume_peer(PortId port, Time now);

  Ports& ports_;
  Counters& counters_;
  Mac mac_;
  FlowControl flow_control_;
  uint32_t least_charge_;
  size_t most_frames_;
  SharedBuffer buffer_;
  EcnMarker marker_;
  std::deque<PortState> states_;
  // `transmit` visits only these ports: they have frames queued, are paused, or pause their peer.
  std::vector<PortId> busy_;
  uint64_t queued_bytes_ = 0;
  size_t queued_frames_ = 0;
};

}  // namespace weir
