// One lane's way from an aggregator to one of its children: results, credit and requests go down,
// and the child's watermark comes up. The lane's core owns it.
#pragma once

#include "common/aggregator/result_log.h"
#include "common/aggregator/window.h"
#include "common/transport/connection.h"
#include "common/transport/group_key.h"

namespace weir {

class ChildEdge {
 public:
  // `group_key` is null unless results are sealed once for several children.
  ChildEdge(const Plan& plan, uint16_t lane, Rank child, const Route& route, Window& window,
            const ResultLog& results, GroupKey* group_key, Ports& ports);

  Connection& connection() { return connection_; }
  const Connection& connection() const { return connection_; }

  // The child has every result below this.
  ChunkNumber watermark() const { return watermark_; }
  // False if the child claims a result that does not exist.
  bool advance_watermark(uint32_t wire_watermark);
  // The child asks to be told when the stable watermark has come so far. Returns how far that is.
  ChunkNumber await(uint32_t wire_watermark);

  // The child has left the job, so no slot waits for it to confirm a result.
  void retire() { is_retired_ = true; }
  bool is_retired() const { return is_retired_; }

  // Some slot has refused the child's chunk, and is now ready for it.
  void owe_requests() { is_owed_requests_ = true; }
  // Credit has been taken back.
  void owe_generation() { knows_generation_ = false; }

  // `stable` is the whole job's stable watermark. Returns whether all that is owed has been sent.
  bool transmit(ChunkNumber stable, Time now);

 private:
  void resend(Item item, Time now);
  void send_requests(Time now);
  void send_new_results(Time now);
  Envelope send_result(ChunkNumber chunk, uint8_t empty_chunks, Time now);
  const ResultLog::Entry* next_with_same_header() const;
  bool declines(const ResultLog::Entry& result) const;
  uint8_t take_empty_chunks_after(ChunkNumber chunk);
  bool send_followers(const Envelope& first, Time now);
  bool needs_credit_frame() const;
  void send_bare(Kind kind, ChunkNumber chunk, Time now);
  Header header_for(Kind kind, ChunkNumber chunk) const;
  void note_told();

  Window& window_;
  const ResultLog& results_;
  GroupKey* group_key_;
  Ports& ports_;
  Rank child_;
  uint8_t most_empty_chunks_;
  bool knows_generation_ = true;
  bool is_owed_requests_ = false;
  bool is_retired_ = false;
  ChunkNumber watermark_;
  ChunkNumber stable_;
  ChunkNumber awaited_;
  // What the child has been told, in frames that are resent until they arrive.
  ChunkNumber credit_told_;
  ChunkNumber stable_told_;
  uint64_t results_sent_ = 0;  // a cursor into `results_`
  Connection connection_;
};

}  // namespace weir
