// Records and replays the yes-or-no answers that an engine gets from its driver: whether a port has
// room or a link, and whether the planner has finished. Besides frames and the time they are the
// engine's only input, so with them `weir replay` repeats a loop iteration exactly.
//
// The answers are run-length encoded: runs of yes and no alternate, starting with yes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weir {

class ChoiceLog {
 public:
  bool is_on() const { return is_on_; }
  void set_on(bool is_on) { is_on_ = is_on; }

  bool note(bool choice) {
    if (!is_on_) [[likely]] {
      return choice;
    }
    while (runs_.empty() || (runs_.size() % 2 == 1) != choice) runs_.push_back(0);
    ++runs_.back();
    return choice;
  }

  std::span<const uint32_t> runs() const { return runs_; }
  void clear() { runs_.clear(); }

 private:
  bool is_on_ = false;
  std::vector<uint32_t> runs_;
};

class ChoicePlayer {
 public:
  explicit ChoicePlayer(std::vector<uint32_t> runs = {}) : runs_(std::move(runs)) {}

  // False once the recorded answers have run out.
  bool next() {
    while (run_ < runs_.size() && runs_[run_] == 0) ++run_;
    if (run_ == runs_.size()) return false;
    --runs_[run_];
    return run_ % 2 == 0;
  }

 private:
  std::vector<uint32_t> runs_;
  size_t run_ = 0;
};

}  // namespace weir
