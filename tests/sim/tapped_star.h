// The real engines in a star, in lockstep, for tests that must lose or add one particular frame.
#pragma once

#include <catch2/catch.hpp>
#include <deque>
#include <functional>
#include <set>

#include "common/wire/frame.h"
#include "host/datapath/host_engine.h"
#include "switch/datapath/switch_engine.h"
#include "tests/unit/fake_ports.h"

namespace weir::sim {

// The ranks do one all-reduce of float32, in which a forgiven chunk counts as zeros.
class TappedStar {  // NOLINT(*.Padding): members are in the order that they are made
 public:
  using Chunks = std::set<uint64_t>;

  static constexpr Rank kRanks = 3;
  static constexpr uint64_t kChunks = 100;
  static constexpr uint64_t kElementsPerChunk = 256;

  explicit TappedStar(Aggregators aggregators = Aggregators::kSwitch,
                      FlowControl setting = FlowControl::kTolerant)
      : fabric_(make_fabric(setting)), switch_(fabric_, fabric_.switches[0], switch_ports_) {
    for (Rank rank = 0; rank < kRanks; ++rank) {
      hosts_.emplace_back(fabric_, rank, aggregators);
      switch_ports_.set_room(PortId{rank}, kFramesPerTurn);
    }
    run_until([&] { return all_hosts([](const Agent& x) { return x.member.can_post(); }); });
  }

  void post(double tolerance) {
    const Signature signature{.count = kChunks * kElementsPerChunk,
                              .type = DataType::kFloat32,
                              .tolerance = tolerance_of(tolerance),
                              .missing = tolerance > 0 ? Missing::kZero : Missing::kRescale};
    for (Agent& host : hosts_) {
      auto* const bytes = reinterpret_cast<uint8_t*>(host.tensor.data());
      host.member.post({signature, std::chrono::hours(1), bytes, bytes, {}, host.bitmap.data()},
                       now_);
    }
  }

  void run_until(const std::function<bool()>& condition) {
    for (const Time limit = now_ + std::chrono::seconds(3); !condition(); turn()) {
      if (now_ > limit) FAIL("the condition never came to hold");
    }
  }
  void run_for(Duration duration) {
    run_until([this, end = now_ + duration] { return now_ >= end; });
  }

  // Checks that every rank gets the sum of exactly what was not forgiven.
  void finish() {
    run_until([&] { return all_hosts([](const Agent& x) { return x.member.completed() == 1; }); });
    std::vector<float> expected(kChunks * kElementsPerChunk);
    for (Rank rank = 0; rank < kRanks; ++rank) {
      const Chunks missing = forgiven(rank);
      for (size_t i = 0; i < expected.size(); ++i) {
        if (!missing.contains(i / kElementsPerChunk)) expected[i] += input(rank, i);
      }
    }
    CHECK(all_hosts([&](const Agent& x) { return x.tensor == expected; }));
  }

  Chunks forgiven(Rank rank) const {
    Chunks chunks;
    for (uint64_t chunk = 0; chunk < kChunks; ++chunk) {
      if (((hosts_[rank].bitmap[chunk / 8] >> (chunk % 8)) & 1) != 0) chunks.insert(chunk);
    }
    return chunks;
  }

  // The index of the header's chunk in the collective, rather than on its lane.
  uint64_t chunk_of(const Header& header) const {
    const auto on_lane = static_cast<uint64_t>(ChunkNumber().nearest(header.chunk).index());
    return on_lane * hosts_[0].member.plan().lanes + header.lane;
  }

  Time now() const { return now_; }
  bool has_finished(Rank rank) const { return hosts_[rank].member.completed() == 1; }
  const Counters& host_counters(Rank rank) const { return hosts_[rank].ports.tally; }
  const Counters& switch_counters() const { return switch_ports_.tally; }
  size_t buffered_frames() const { return switch_.buffered_frames(); }

  void give_to_host(Rank rank, ConstBytes frame) {
    give(hosts_[rank].engine, hosts_[rank].ports, {}, frame);
  }
  void give_to_switch(Rank rank, ConstBytes frame) {
    give(switch_, switch_ports_, PortId{rank}, frame);
  }

  // A tap sees each Weir frame on a rank's link, and returns true to drop it.
  using Tap = std::function<bool(Rank, const Header&)>;
  Tap loses_upward;
  Tap loses_downward;
  std::function<void()> every_turn;

 private:
  static constexpr Duration kTurn = std::chrono::microseconds(50);
  static constexpr size_t kFramesPerTurn = 4;

  // Each rank has its own bit, so a sum shows who is in it.
  static float input(Rank rank, size_t element) {
    return static_cast<float>((1 + element % 1000) << rank);
  }

  struct Agent {  // NOLINT(*.Padding): members are in the order that they are made
    Agent(const Fabric& fabric, Rank rank, Aggregators aggregators)
        : engine(fabric, fabric.hosts[rank], rank, ports),
          member(engine.join({"tenant", "job", rank, kRanks, std::chrono::hours(1), aggregators},
                             Time{})) {
      ports.set_room({}, kFramesPerTurn);
      while (tensor.size() < kChunks * kElementsPerChunk) {
        tensor.push_back(input(rank, tensor.size()));
      }
    }

    std::vector<float> tensor;
    std::array<uint8_t, (kChunks + 7) / 8> bitmap{};
    FakePorts ports{1};
    HostEngine engine;
    Member& member;
  };

  static Fabric make_fabric(FlowControl setting) {
    Fabric fabric = star_fabric(kRanks);
    fabric.mtu = 1500;
    fabric.flow_control = setting;
    return fabric;
  }

  static bool is_lost(const Tap& tap, Rank rank, ConstBytes frame) {
    const auto weir = read_frame(frame);
    return tap && weir && tap(rank, weir->header);
  }

  bool all_hosts(const std::function<bool(const Agent&)>& test) const {
    return std::ranges::all_of(hosts_, test);
  }

  void give(Engine& engine, FakePorts& ports, PortId port, ConstBytes frame) const {
    Packet packet = copy_to_packet(ports.heap, frame);
    engine.receive(port, {&packet, 1}, now_);
  }

  void turn() {
    now_ += kTurn;
    if (every_turn) every_turn();
    for (Rank rank = 0; rank < kRanks; ++rank) {
      for (const FrameBytes& frame : switch_ports_.take(PortId{rank})) {
        if (!is_lost(loses_downward, rank, frame)) give_to_host(rank, frame);
      }
      hosts_[rank].engine.transmit(now_);
    }
    for (Rank rank = 0; rank < kRanks; ++rank) {
      for (const FrameBytes& frame : hosts_[rank].ports.take({})) {
        if (!is_lost(loses_upward, rank, frame)) give_to_switch(rank, frame);
      }
    }
    switch_.transmit(now_);
  }

  Fabric fabric_;
  FakePorts switch_ports_{kRanks};
  SwitchEngine switch_;
  std::deque<Agent> hosts_;
  Time now_{};
};

}  // namespace weir::sim
