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
  // Call this for every frame that a node sends. A resent result must equal the first copy.
  void check_sent(const WeirFrame& sent);
  void forget_sent() { sent_.clear(); }

  // Call this for every reduced block that a rank gets. The seed identifies job and collective.
  void check_delivered(const Part& part, Signature of_block, ConstBytes result, uint32_t block = 0);

  // The same for a collective with a tolerance, which ranks without a result call too. `forgiven`
  // has one bit for each of the rank's chunks. Sums are checked once every rank has reported.
  void check_tolerant(const Part& part, ConstBytes forgiven, ConstBytes result, uint32_t block);

 private:
  struct Tolerant {
    std::map<uint32_t, std::vector<uint8_t>> forgiven;  // by rank
    std::map<uint32_t, std::vector<uint8_t>> results;   // by block
  };

  // Returns whether this is the first rank to deliver the block.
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
