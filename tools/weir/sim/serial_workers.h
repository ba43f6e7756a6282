// A simulated node's cores, which take turns on the simulator's thread and share its ports.
#pragma once

#include <deque>

#include "common/base/check.h"
#include "common/wire/workers.h"

namespace weir::sim {

// Like a sleeping thread, a worker core runs only for a frame, a `call` or its deadline.
class SerialWorkers final : public Workers, public Engine {
 public:
  SerialWorkers(size_t cores, Ports& ports) : ports_(ports), due_(cores) {}

  void set_node(NodeEngine& node) { node_ = &node; }
  size_t passed_frames() const { return passed_.size(); }

  size_t size() const override { return due_.size(); }
  Ports& ports(CoreId /*core*/) override { return ports_; }
  void run(CoreId core, const std::function<void()>& errand) override {
    check(std::exchange(running_, core) == kMainCore, "only the main core sends errands");
    errand();
    running_ = kMainCore;
  }
  void halt(CoreId /*core*/) override { check(running_ == kMainCore, "only the main core halts"); }
  void resume(CoreId /*core*/) override {}
  void pass(CoreId /*from*/, CoreId to, PortId port, Packet frame) override {
    passed_.push_back({to, port, std::move(frame)});
  }
  void call(CoreId core) override { due_[index_of(core)] = {}; }
  void lock() override { check(!std::exchange(is_locked_, true), "no core locks the pool twice"); }
  void unlock() override { is_locked_ = false; }

  void receive(PortId port, std::span<Packet> frames, Time now) override {
    while (!frames.empty()) {
      const CoreId owner = node_->owner_of(frames.front().bytes());
      size_t length = 1;
      while (length < frames.size() && node_->owner_of(frames[length].bytes()) == owner) ++length;
      give(owner, port, frames.first(length), now);
      frames = frames.subspan(length);
    }
  }

  Time transmit(Time now) override {
    for (Passed& passed : std::exchange(passed_, {}))
      give(passed.to, passed.port, {&passed.frame, 1}, now);
    for (size_t index = 0; index < size(); ++index) {
      if (index > 0 && now < due_[index]) continue;
      running_ = static_cast<CoreId>(index);
      due_[index] = kNever;
      const Time deadline = node_->engine(running_).transmit(now);
      due_[index] = std::min(due_[index], deadline);
    }
    running_ = kMainCore;
    return passed_.empty() ? std::max(now, std::ranges::min(due_)) : now;
  }

 private:
  struct Passed {
    CoreId to{};
    PortId port{};
    Packet frame;
  };

  void give(CoreId core, PortId port, std::span<Packet> frames, Time now) {
    running_ = core;
    node_->engine(core).receive(port, frames, now);
    running_ = kMainCore;
    call(core);
  }

  Ports& ports_;
  NodeEngine* node_ = nullptr;
  std::vector<Time> due_;
  std::vector<Passed> passed_;
  CoreId running_ = kMainCore;
  bool is_locked_ = false;
};

}  // namespace weir::sim
