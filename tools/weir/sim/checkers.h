// The invariants of docs/architecture.md, checked from outside the code that must keep them.
// Each check throws an Error that names the invariant.
#pragma once

#include <map>
#include <tuple>

#include "common/aggregator/pool.h"
#include "common/control/job_status.h"
#include "common/wire/frame.h"
#include "tools/weir/sim/heap_buffers.h"
#include "tools/weir/sim/oracle.h"

namespace weir::sim {

// Every contribution counts exactly once, or is forgiven within the bound and reported. And all
// ranks get the same bits.
class ResultChecker {
 public:
  // Every result that leaves a node, first copies and resent ones alike.
  void check_sent(const WeirFrame& sent);
  void forget_sent() { sent_.clear(); }

  // Every reduced block that a rank gets back. The seed names the job and the collective.
  void check_delivered(const Part& part, Signature of_block, ConstBytes result, uint32_t block = 0);

  // The same with a tolerance, and for ranks that get no result too. `forgiven` has the rank's bit
  // for each chunk. The sums are checked once all ranks have said what they lack.
  void check_tolerant(const Part& part, ConstBytes forgiven, ConstBytes result, uint32_t block);

 private:
  struct Tolerant {
    std::map<uint32_t, std::vector<uint8_t>> forgiven;  // by rank
    std::map<uint32_t, std::vector<uint8_t>> results;   // by block
  };

  // Returns whether it is the first.
  bool check_same_bits(const Signature& signature, uint64_t seed, uint32_t block,
                       ConstBytes result);

  std::map<uint64_t, Tolerant> tolerant_;
  std::map<std::tuple<TenantId, Epoch, uint16_t, uint32_t>, uint32_t> sent_;
  std::map<std::pair<uint64_t, uint32_t>, uint32_t> delivered_;
};

uint64_t count_bits(ConstBytes bitmap);

// Credit never exceeds the pool, and a node holds no data that it has not granted room for.
void check_pool(const Pool& pool, size_t payloads_held, const Counters& counters);
void check_credit(const Pool& pool, const Header& sent);

// Every slot and buffer has come back.
void check_drained(const std::string& node, const HeapBuffers& buffers, const Counters& counters);
void check_drained(const Pool& pool, const std::vector<JobStatus>& jobs);

// A damaged, stale or foreign frame changes nothing.
void check_unchanged(const std::string& node, uint64_t fingerprint_before,
                     uint64_t fingerprint_after);

}  // namespace weir::sim
