// One direction of one connection. It tells a copy of a frame, which has the same PSN, from a
// retransmission, which has a new one.
#pragma once

#include <map>

#include "common/wire/plan.h"
#include "tools/weir/inspect/dissect.h"
#include "tools/weir/inspect/sequence_numbers.h"

namespace weir::inspect {

struct StreamKey {
  Ipv4 source{};
  Ipv4 destination{};
  QueuePair queue_pair{};
  Rank sender = 0;

  auto operator<=>(const StreamKey&) const = default;
};

class Stream {
 public:
  // Acks go either way, so they show no role.
  enum class Role : uint8_t { kUnknown, kUp, kDown, kMessages };

  struct Counts {
    uint64_t payload_bytes = 0;  // of each chunk once
    uint64_t retransmits = 0;
    uint64_t forgiven = 0;
    uint64_t ecn_marked = 0;
    Duration time_last{};  // for which others' chunks waited, and this one's came last
  };

  // Comes first for every frame. False for a copy, which must then go no further.
  bool admit(const DissectedFrame& frame);

  // These say whether the capture shows it for the first time.
  bool take_contribution(const DissectedFrame& frame, int64_t chunk, bool is_from_rank);
  bool take_result(const DissectedFrame& frame, int64_t chunk);
  bool take_piece(const DissectedFrame& frame);
  bool take_call(int64_t collective);
  // A rank's Ack says that all chunks before this one have been sent.
  void take_probe(const DissectedFrame& frame, int64_t next_chunk);
  void add_time_last(Duration time) { counts_.time_last += time; }

  Role role() const { return role_; }
  const Counts& counts() const { return counts_; }
  uint32_t wire_watermark() const { return wire_watermark_.value_or(0); }
  int64_t collectives_called() const { return collectives_called_; }
  // Chunks from before the capture count as sent.
  bool has_sent(int64_t chunk) const;
  size_t memory_bytes() const {
    return sizeof *this + pieces_.size() * sizeof(decltype(pieces_)::value_type);
  }

 private:
  struct ClassState {
    Unwrapper<Psn> psns;
    SeenWindow<1024> seen;
    SeenWindow<1024> marked;
    int64_t latest_psn = 0;
    // All chunks below the one were sent by the other.
    int64_t next_chunk = INT64_MIN;
    int64_t psn_of_next_chunk = 0;
  };

  ClassState& class_of(const DissectedFrame& frame) {
    return classes_[index_of(frame.header.traffic)];
  }
  bool is_out_of_order(const DissectedFrame& frame, int64_t chunk);
  bool count(const DissectedFrame& frame, bool is_new, bool is_late);

  Role role_ = Role::kUnknown;
  std::array<ClassState, kTrafficClasses> classes_;
  SeenWindow<2 * kMaxWindowChunks> halves_;  // two for each chunk
  std::optional<int64_t> first_chunk_;
  std::optional<uint32_t> wire_watermark_;
  int64_t collectives_called_ = 0;
  Unwrapper<CollectiveNumber> messages_;
  std::map<int64_t, SeenWindow<kMaxWindowChunks>> pieces_;  // of the latest messages
  Counts counts_;
};

}  // namespace weir::inspect
