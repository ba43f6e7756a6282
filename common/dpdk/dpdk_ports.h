// A node's ports as one packet core has them: the production driver of a core. That core owns it.
#pragma once

#include <rte_ethdev.h>

#include <bitset>
#include <deque>

#include "common/dpdk/devices.h"
#include "common/dpdk/exchange.h"
#include "common/dpdk/port.h"
#include "common/dpdk/tap.h"
#include "common/fabric/fabric.h"
#include "common/wire/choices.h"

namespace weir {

class alignas(kCacheLineBytes) DpdkPorts final : public Ports {
 public:
  DpdkPorts(CoreId core, Devices& devices, Exchange& exchange, Tap& tap);

  Buffers& buffers() override { return mbufs_; }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ways_.size(); }
  bool has_room(PortId port) const override {
    const bool answer = has_room_now(port);
    if (!answer) refused_ports_.set(index_of(port));
    return choices_.note(answer);
  }
  size_t backlog_bytes(PortId port) const override;
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;
  void pass(CoreId to, PortId port, Packet frame);
  bool is_backed_up();

  // One turn of the loop is `receive`, the core's `transmit`, `end_turn` and `flush`.
  // The first and last return whether any frame moved.
  bool receive(NodeEngine& node, Time now);
  void end_turn();
  bool flush();
  // A capture that records every turn of the core has no room for those in which nothing happens.
  bool wants_idle_turns() const;
  // Whether all ports read files, or nothing, and all frames have come and gone.
  bool has_run_out();

  // Call this when the capture has been exchanged.
  void follow_capture();
  ChoiceLog& choices() { return choices_; }

  Time deadline() const;
  bool needs_polling() const { return std::ranges::any_of(queues_, &Port::needs_polling); }
  void set_interrupts(bool on);
  size_t queued_bytes(PortId port) const;

 private:
  // How this core reaches one device: by queues of its own, or else through the main core.
  struct Way {
    std::vector<Port*> queues;
    FrameRing* relay = nullptr;
    uint16_t device_queues = 1;
  };
  // At the main core, the far end of another's relay.
  struct Relay {
    CoreId from{};
    PortId port{};
    FrameRing* ring = nullptr;
  };

  bool has_room_now(PortId port) const;
  Port& queue_for(const Way& way, ConstBytes head) const;
  void enqueue(PortId port, rte_mbuf* frame, std::span<const ConstBytes> parts);
  std::span<Packet> keep_own(const NodeEngine& node, PortId port, std::span<Packet> frames);
  void deliver(Engine& core, PortId port, std::span<Packet> frames);
  bool receive_passed(Engine& core);
  bool relay();

  CoreId core_;
  Devices& devices_;
  Mbufs& mbufs_;
  Exchange& exchange_;
  Tap& tap_;
  Counters counters_;
  std::deque<Port> queues_;
  std::vector<Way> ways_;  // by port
  std::vector<Relay> relays_;
  std::bitset<kMaxCores> to_call_;
  std::bitset<kMaxCores> passed_to_;  // and perhaps not yet taken
  bool relays_first_ = false;
  size_t first_queue_ = 0;  // where receiving last had to stop
  // Of the present turn.
  mutable ChoiceLog choices_;
  mutable std::bitset<RTE_MAX_ETHPORTS> refused_ports_;
  uint32_t unsent_ = 0;
  std::bitset<RTE_MAX_ETHPORTS> awaited_ports_;  // those that had no room in the last
  uint64_t failures_seen_ = 0;
  std::array<Packet, kBurstFrames> burst_;
  Time now_{};
};

}  // namespace weir
