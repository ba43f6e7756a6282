// Summarizes a capture in one pass and in bounded memory.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "common/base/time.h"
#include "tools/weir/inspect/command.h"

namespace weir::inspect {

// docs/inspect.md defines each field.
struct Summary {
  uint64_t frames = 0;
  uint64_t roce_frames = 0;
  uint64_t bad_icrc = 0;
  uint64_t unchecked_icrc = 0;
  uint64_t malformed_frames = 0;
  uint64_t weir_frames = 0;
  uint64_t sealed_frames = 0;
  uint64_t repeated_frames = 0;
  uint64_t missed_frames = 0;
  uint64_t bytes = 0;
  uint64_t ecn_marked = 0;
  uint64_t cnps = 0;
  uint64_t pauses = 0;
  uint64_t retransmits = 0;
  uint64_t forgiven = 0;
  uint64_t jobs_omitted = 0;
  std::optional<Duration> start;
  double seconds = 0;
  std::set<std::string> captured_at;
  std::map<std::string, uint64_t> pauses_by_sender;
  std::deque<std::string> jobs;  // as JSON text, which is far smaller than its tree
  std::vector<std::string> warnings;
};

// Throws an Error if the file is no capture, or a key file is refused.
Summary summarize_capture(const InspectOptions& options);

}  // namespace weir::inspect
