// Two RxAuths that restart, on a wire that loses, delays and replays frames.
#include <catch2/catch.hpp>
#include <set>

#include "common/base/random.h"
#include "common/transport/rx_auth.h"
#include "tests/unit/fake_ports.h"
#include "tools/weir/sim/seal_checker.h"

namespace weir {
namespace {

Fabric keyed_star() {
  Fabric fabric = star_fabric(1);
  fabric.tenants = {{.name = "a", .key_file = "a"}};
  fabric.suite.frames_per_key = 64;
  return fabric;
}

class TwoNodes {
 public:
  TwoNodes() {
    restart(0);
    restart(1);
  }

  void restart(size_t side) {
    rx_auths_[side].emplace(fabric_, graph_, node(side), sim::simulated_secrets(fabric_, ++boots_));
  }

  // Returns the message's number.
  uint64_t send(size_t side) {
    std::array<uint8_t, sizeof sent_> message{};
    store(message.data(), ++sent_);
    rx_auths_[side]->send_control(ports_,
                                  {.local = node(side).address,
                                   .remote = node(1 - side).address,
                                   .key_provider = rx_auths_[side]->key_provider(),
                                   .tenant = TenantId{1}},
                                  message);
    collect();
    return sent_;
  }

  void deliver(const FrameBytes& frame) {
    const size_t side = load<Mac>(frame.data()) == node(0).address.mac ? 0 : 1;
    auto message =
        Endpoint(node(side).address, kRoceUdpPort, ports_)
            .accept({}, parse_ethernet(frame).value(), copy_to_packet(ports_.heap, frame));
    if (rx_auths_[side]->admit(ports_, message.value()))
      REQUIRE(delivered.insert(load<uint64_t>(message->payload.data())).second);
    collect();
  }

  void drain() {
    for (int frames = 0; !under_way.empty(); ++frames) {
      REQUIRE(frames < 1000);
      deliver(take(0));
    }
  }

  FrameBytes take(size_t place) {
    const auto at = under_way.begin() + static_cast<ptrdiff_t>(place);
    FrameBytes frame = *at;
    under_way.erase(at);
    return frame;
  }

  std::vector<FrameBytes> under_way;
  std::vector<FrameBytes> history;
  std::set<uint64_t> delivered;

 private:
  const Node& node(size_t side) const {
    return side == 0 ? fabric_.controller() : fabric_.hosts[0];
  }
  void collect() {
    for (const FrameBytes& frame : ports_.take({})) {
      WeirFrame sent = read_frame(frame).value();
      checker_.check_sent(sent);
      under_way.push_back(history.emplace_back(frame));
    }
  }

  Fabric fabric_ = keyed_star();
  Graph graph_{fabric_};
  sim::SealChecker checker_{fabric_};
  FakePorts ports_{1};
  std::array<std::optional<RxAuth>, 2> rx_auths_;
  uint64_t boots_ = 0;
  uint64_t sent_ = 0;
};

}  // namespace

TEST_CASE("the first control message waits for the handshake, and is not lost") {
  TwoNodes wire;
  const uint64_t first = wire.send(0);
  wire.drain();
  CHECK(wire.delivered == std::set{first});
  CHECK(wire.history.size() == 3);
}

TEST_CASE("no control message comes twice, and two nodes always find each other again") {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    TwoNodes wire;
    for (int step = 0; step < 80; ++step) {
      const uint64_t choice = random.below(20);
      if (choice == 0) {
        wire.restart(random.below(2));
      } else if (choice < 7 || wire.history.empty()) {
        wire.send(random.below(2));
      } else if (choice < 11 || wire.under_way.empty()) {
        wire.deliver(FrameBytes(wire.history[random.below(wire.history.size())]));
      } else if (const FrameBytes frame = wire.take(random.below(wire.under_way.size()));
                 choice > 12) {
        wire.deliver(frame);
      }
    }
    wire.drain();
    const size_t side = random.below(2);
    for (int attempt = 0; attempt < 2; ++attempt) {
      wire.send(side);
      wire.drain();
    }
    // Even a replay of every frame ever sent must not disconnect the two for good.
    for (const FrameBytes& frame : std::vector(wire.history)) wire.deliver(frame);
    wire.drain();
    for (const size_t sender : {side, 1 - side}) {
      const uint64_t message = wire.send(sender);
      wire.drain();
      REQUIRE(wire.delivered.contains(message));
    }
  }
}

}  // namespace weir
