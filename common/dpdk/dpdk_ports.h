// All of a node's ports on DPDK: the production driver of a core. The packet thread owns it.
#pragma once

#include <bitset>
#include <deque>
#include <optional>
#include <vector>

#include "common/dpdk/eal.h"
#include "common/dpdk/interrupt_gate.h"
#include "common/dpdk/port.h"
#include "common/packet/choices.h"
#include "common/pcap/capture.h"

namespace weir {

struct PortsOptions {
  std::vector<DeviceSpec> devices;
  uint16_t mtu = 0;
  size_t buffers_for_core = 0;  // how many the core may keep
  std::vector<unsigned> cpus;
  std::vector<std::string> eal_arguments;
};

class DpdkPorts final : public Ports {
 public:
  DpdkPorts(const PortsOptions& options, Poller& poller);

  Buffers& buffers() override { return mbufs_; }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ports_.size(); }
  bool has_room(PortId port) const override {
    const bool answer = ports_[index_of(port)].has_room(now_);
    if (!answer) refused_ports_.set(index_of(port));
    return choices_.note(answer);
  }
  size_t backlog_bytes(PortId port) const override {
    return ports_[index_of(port)].backlog_bytes();
  }
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

  // One turn of the loop is `receive`, the core's `transmit`, `end_turn` and `flush`.
  // The first and last return whether any frame moved.
  bool receive(Core& core, Time now);
  void end_turn();
  bool flush();
  // A capture that records every turn of the core has no room for those in which nothing happens.
  bool wants_idle_turns() const;
  // Whether all ports read files, or nothing, and all frames have come and gone.
  bool has_run_out();

  // Returns the one that it replaces.
  std::unique_ptr<Capture> exchange_capture(std::unique_ptr<Capture> capture);
  Capture* capture() { return capture_.get(); }
  ChoiceLog& choices() { return choices_; }

  // Looks after links and the capture. Returns when it should be called again.
  Time maintain(Time now);

  Time deadline() const;
  bool needs_polling() const;
  void set_interrupts(bool on);

  const std::deque<Port>& ports() const { return ports_; }
  size_t buffers_in_use() const { return mbufs_.in_use(); }

 private:
  void enqueue(PortId port, rte_mbuf* frame, std::span<const ConstBytes> parts);
  // Lets files go on in the order of their frames' times. False once all have ended.
  bool advance_feeds();

  Eal eal_;
  Mbufs mbufs_;
  Counters counters_;
  InterruptGate* gate_;  // null unless it must be opened now and then
  std::deque<Port> ports_;
  std::vector<FileFeed*> feeds_;
  std::unique_ptr<Capture> capture_;
  // Of the present turn.
  mutable ChoiceLog choices_;
  mutable std::bitset<RTE_MAX_ETHPORTS> refused_ports_;
  uint32_t unsent_ = 0;
  std::bitset<RTE_MAX_ETHPORTS> awaited_ports_;  // those that had no room in the last
  uint64_t failures_seen_ = 0;
  std::array<Packet, kBurstFrames> burst_;
  Time now_{};
  Time last_all_up_;
};

}  // namespace weir
