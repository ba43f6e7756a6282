// An agent's engine whose ranks repeat an in-place sum, against a real switch engine that is not
// measured. Its yardstick is a bare loop that makes the same three passes over each chunk.
#pragma once

#include <deque>

#include "host/datapath/host_engine.h"
#include "switch/datapath/switch_engine.h"
#include "tools/lab/memory_ports.h"
#include "tools/lab/rig.h"

namespace weir::lab {

class AgentRig final : public Rig {
 public:
  // Joins the ranks. `buffers` must outlive the rig.
  AgentRig(const Setting& setting, BufferStack& buffers);

  uint64_t sums_checked() const override { return sums_checked_; }

 private:
  struct RankState {
    Member* member = nullptr;
    std::vector<float> tensor;
    uint64_t posted = 0;
  };

  void turn(CoreId core, Time now, Meter& meter) override;
  void check() const override;
  void post_next(RankState& rank, Time now);

  Setting setting_;
  Fabric fabric_;
  MemoryPorts agent_ports_;
  MemoryPorts switch_ports_;
  SwitchEngine switch_;
  std::deque<RankState> ranks_;
  HostEngine agent_;
  uint64_t sums_checked_ = 0;
};

// Copies each chunk into a frame while it computes the ICRC, checks that, and copies it back.
class BareAgentRig final : public Rig {
 public:
  BareAgentRig(const Setting& setting, BufferStack& buffers);

  uint64_t sums_checked() const override { return chunks_done_; }

 private:
  void turn(CoreId core, Time now, Meter& meter) override;
  void check() const override {}
  Bytes chunk(uint64_t number);

  size_t payload_bytes_;
  std::vector<uint8_t> tensors_;
  std::array<Packet, kBurstFrames> frames_;
  uint64_t chunks_done_ = 0;
};

}  // namespace weir::lab
