// One rank's part in its host's stage: the ranks of a host combine their collectives themselves, in
// the segment. For one thread at a time. It never waits, and does a bounded amount of work at once.
//
// A rank makes three passes over the stream of chunks, and publishes how far each has come:
//   stage  copies input from ordinary memory into the rank's input ring. Lent buffers and
//          relayed sums skip this.
//   work   combines the chunks of which this rank is the worker, from all ranks' inputs.
//   drain  copies results out of the sum ring.
// No chunk is worked on before all ranks have posted the same signature. A rank finishes a
// collective only when no other rank still needs its buffers, or anything else from it.
#pragma once

#include <deque>

#include "host/stage/chunk_worker.h"

namespace weir {

class HostStage {
 public:
  // The setup and the driver must outlive the stage.
  HostStage(const HostSetup& setup, const HostSegment& segment, Rank rank, StageDriver& driver);

  // `loan` says where the buffers are in this rank's shared heap, if both are there.
  void post(const Collective& collective, std::optional<Loan> loan);
  // The simulator keeps long tensors in a `staging` ring. These two say how far that is filled, and
  // how far the oldest collective's results are written.
  void set_staged(uint64_t position) { filled_ = position; }
  uint64_t delivered_bytes() const;

  // Returns whether it published anything.
  bool advance(Time now);
  // Only collects the results that are there.
  void drain();

  uint64_t finished() const { return finished_; }
  bool is_empty() const { return open_.empty(); }
  // Whether the other ranks depend on further calls of `advance`.
  bool has_duties() const;
  Time deadline() const { return next_timeout_; }

 private:
  struct Pass {
    uint64_t collective = 0;
    uint64_t position = 0;
  };

  StageCall& at(uint64_t number) { return open_[number - finished_]; }
  uint64_t end() const { return finished_ + open_.size(); }
  void sweep(Pass& pass, uint64_t end, const auto& limit_of, const auto& is_idle, const auto& step);

  bool announce();
  void agree();
  bool stage();
  bool work();
  bool copy_out();
  bool retire();
  void start_clocks(Time now);
  void check_deadlines(Time now);

  ChunkWorker worker_;
  const HostSetup& setup_;
  HostSegment segment_;
  RankState& own_;
  StageDriver& driver_;
  std::deque<StageCall> open_;
  uint64_t stream_end_ = 0;
  uint64_t filled_ = 0;
  uint64_t entries_end_ = 0;  // the collectives before it are known to have a free CallEntry
  uint64_t announced_ = 0;
  uint64_t agreed_ = 0;
  uint64_t timed_ = 0;
  uint64_t finished_ = 0;
  Pass staged_;
  Pass worked_;
  Pass drained_;
  Time next_timeout_ = kNever;
  bool has_dispute_ = false;
};

}  // namespace weir
