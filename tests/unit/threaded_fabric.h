// A star whose worker cores are real threads, for ThreadSanitizer. The test's own thread is the
// main core of every node.
#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "common/os/clock.h"
#include "common/os/core_lock.h"
#include "host/datapath/host_engine.h"
#include "switch/datapath/switch_engine.h"
#include "tests/unit/fake_ports.h"

namespace weir {

class ThreadedNode final : public Workers {
 public:
  ThreadedNode(size_t cores, size_t ports) {
    while (cores_.size() < cores) cores_.emplace_back(ports);
  }

  size_t size() const override { return cores_.size(); }
  FakePorts& ports(CoreId core) override { return cores_[index_of(core)].ports; }
  void run(CoreId core, const std::function<void()>& errand) override {
    cores_[index_of(core)].lock.run(errand);
  }
  void halt(CoreId core) override {
    ++halts;
    cores_[index_of(core)].lock.halt();
  }
  void resume(CoreId core) override { cores_[index_of(core)].lock.resume(); }
  void pass(CoreId /*from*/, CoreId /*to*/, PortId port, Packet frame) override {
    post(port, {frame.bytes().begin(), frame.bytes().end()});
  }
  void call(CoreId /*core*/) override {}
  void lock() override { pool_lock_.lock(); }
  void unlock() override { pool_lock_.unlock(); }

  void post(PortId port, FrameBytes frame) {
    CoreState& state = cores_[index_of(node->owner_of(frame))];
    const std::lock_guard lock(state.mutex);
    state.arrivals.emplace_back(port, std::move(frame));
  }

  void turn(CoreId core) {
    CoreState& state = cores_[index_of(core)];
    const std::lock_guard lock(state.lock);
    state.lock.serve_main_core();
    const Time now = monotonic_now();
    for (const auto& [port, frame] : state.take_arrivals()) {
      Packet packet = copy_to_packet(state.ports.buffers(), frame);
      node->engine(core).receive(port, {&packet, 1}, now);
    }
    node->engine(core).transmit(now);
    for (size_t port = 0; port < far_ends.size(); ++port) {
      for (FrameBytes& frame : state.ports.take(static_cast<PortId>(port)))
        far_ends[port].first->post(far_ends[port].second, std::move(frame));
    }
  }

  std::vector<std::pair<ThreadedNode*, PortId>> far_ends;
  size_t halts = 0;

 private:
  struct CoreState {
    using Arrivals = std::vector<std::pair<PortId, FrameBytes>>;
    explicit CoreState(size_t count) : ports(count) {}
    Arrivals take_arrivals() {
      const std::lock_guard guard(mutex);
      return std::exchange(arrivals, {});
    }
    CoreLock lock;
    FakePorts ports;
    std::mutex mutex;
    Arrivals arrivals;
  };

  YieldingLock pool_lock_;
  std::deque<CoreState> cores_;

 public:
  std::unique_ptr<NodeEngine> node;  // last, since its destructor uses the other members
};

class ThreadedFabric {
 public:
  explicit ThreadedFabric(Fabric star) : fabric_(std::move(star)) {
    const Switch& self = fabric_.switches[0];
    ThreadedNode& hub = nodes_.emplace_back(self.cores, fabric_.hosts.size());
    hub.node = std::make_unique<SwitchEngine>(fabric_, self, hub.ports(kMainCore), nullptr,
                                              Secrets{}, &hub);
    for (const Host& host : fabric_.hosts) {
      ThreadedNode& end = nodes_.emplace_back(host.cores, 1);
      auto engine = std::make_unique<HostEngine>(fabric_, host, nodes_.size(), end.ports(kMainCore),
                                                 Secrets{}, &end);
      hosts.push_back(engine.get());
      end.node = std::move(engine);
      end.far_ends = {{&hub, static_cast<PortId>(hub.far_ends.size())}};
      hub.far_ends.emplace_back(&end, PortId{});
    }
    for (ThreadedNode& node : nodes_) {
      for (size_t core = 1; core < node.size(); ++core) {
        threads_.emplace_back([&node, core](const std::stop_token& stop) {
          for (; !stop.stop_requested(); std::this_thread::yield())
            node.turn(static_cast<CoreId>(core));
        });
      }
    }
  }

  // False if a minute passes first.
  bool run_until(const auto& is_done) {
    for (const Time limit = monotonic_now() + std::chrono::minutes(1); !is_done();
         std::this_thread::yield()) {
      if (monotonic_now() > limit) return false;
      for (ThreadedNode& node : nodes_) node.turn(kMainCore);
    }
    return true;
  }

  size_t halts() const {
    size_t total = 0;
    for (const ThreadedNode& node : nodes_) total += node.halts;
    return total;
  }

  std::vector<HostEngine*> hosts;

 private:
  Fabric fabric_;
  std::deque<ThreadedNode> nodes_;
  std::vector<std::jthread> threads_;
};

}  // namespace weir
