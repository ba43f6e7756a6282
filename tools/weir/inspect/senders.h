// A job's counts, by the rank or aggregator that they concern.
#pragma once

#include "tools/weir/inspect/job_trace.h"

namespace weir::inspect {

struct SenderCounts {
  uint64_t sent_bytes = 0;
  uint64_t received_bytes = 0;
  uint64_t retransmits = 0;
  uint64_t results_resent = 0;
  uint64_t forgiven = 0;
  uint64_t ecn_marked = 0;
  Duration time_last{};
};

// Results go to a queue pair, and name no rank. Where a host has several ranks and the capture
// lacks their Joins, those results count for the host.
std::map<Party, SenderCounts> count_by_sender(const JobTrace& job);

}  // namespace weir::inspect
