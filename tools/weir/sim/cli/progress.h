// How far a run has come, on stderr: one line that changes on a terminal, and few lines in a log.
#pragma once

#include <string>

#include "common/base/time.h"

namespace weir {

class ProgressLine {
 public:
  ProgressLine(std::string_view title, uint64_t calls);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void update(Duration simulated, uint64_t calls_completed);
  void finish(Duration simulated);

 private:
  void erase();

  std::string title_;
  uint64_t calls_;
  bool is_terminal_;
  bool is_showing_ = false;
  Time began_;
  Time shown_at_;
};

}  // namespace weir
