// All of a node's ports on DPDK: the production driver of a core. The packet thread owns it.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "common/dpdk/eal.h"
#include "common/dpdk/interrupt_gate.h"
#include "common/dpdk/port.h"
#include "common/pcap/capture_writer.h"

namespace weir {

struct PortsOptions {
  std::vector<DeviceSpec> devices;
  uint16_t mtu = 0;
  size_t buffers_for_core = 0;  // how many the core may keep
  std::optional<unsigned> cpu;
  std::vector<std::string> eal_arguments;
  Path capture;  // empty: none
  bool append_to_capture = false;
};

class DpdkPorts final : public Ports {
 public:
  DpdkPorts(const PortsOptions& options, Poller& poller);

  Buffers& buffers() override { return mbufs_; }
  Counters& counters() override { return counters_; }
  size_t count() const override { return ports_.size(); }
  bool has_room(PortId port) const override { return ports_[index_of(port)].has_room(now_); }
  size_t backlog_bytes(PortId port) const override {
    return ports_[index_of(port)].backlog_bytes();
  }
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

  // One turn of the loop is `receive`, the core's `transmit`, and `flush`. Both return whether
  // any frame moved.
  bool receive(Core& core, Time now);
  bool flush();

  // Looks after links and the capture. Returns when it should be called again.
  Time maintain(Time now);

  Time deadline() const;
  bool needs_polling() const;
  void set_interrupts(bool on);

  const std::deque<Port>& ports() const { return ports_; }
  size_t buffers_in_use() const { return mbufs_.in_use(); }

 private:
  void enqueue(PortId port, rte_mbuf* frame, std::span<const ConstBytes> parts);

  Eal eal_;
  Mbufs mbufs_;
  Counters counters_;
  InterruptGate* gate_;  // null unless it must be opened now and then
  std::deque<Port> ports_;
  std::optional<CaptureWriter> capture_;
  std::array<Packet, kBurstFrames> burst_;
  Time now_{};
  Time last_all_up_;
};

}  // namespace weir
