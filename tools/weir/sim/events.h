// The virtual clock. Events at one time happen in the order that they were scheduled.
#pragma once

#include <functional>
#include <map>

#include "common/base/time.h"

namespace weir::sim {

class Events {
 public:
  Time now() const { return now_; }
  void at(Time time, std::function<void()> action) {
    queue_.emplace(std::max(time, now_), std::move(action));
  }

  // False if nothing is left to happen before `limit`.
  bool step(Time limit) {
    if (queue_.empty() || queue_.begin()->first > limit) return false;
    const auto event = queue_.extract(queue_.begin());
    now_ = event.key();
    event.mapped()();
    return true;
  }

 private:
  Time now_{};
  std::multimap<Time, std::function<void()>> queue_;
};

}  // namespace weir::sim
