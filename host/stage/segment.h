// The segment: the memory that all of a job's ranks on one host share with each other and with
// their agent. They add their collectives in it, and pass their messages through it.
//
// Every field has one writer at a time, and nobody takes a lock. The ranks may belong to different
// users, so a reader trusts nothing here with an address: at worst it gets wrong data in its own
// job.
#pragma once

#include <array>

#include "common/base/published.h"
#include "host/call/collective.h"
#include "host/call/shared_call.h"

namespace weir {

// What the agent tells a rank about its host when the job starts. It never changes.
struct HostTerms {
  uint16_t job_ranks = 0;
  uint32_t payload_bytes = 0;
  uint32_t sum_ring_bytes = 0;
  bool has_stage = false;   // else only messages use the segment, as in a flat job
  bool has_uplink = false;  // the host's sums go on into the network
  bool may_lend = false;    // the ranks are of one user, so they may map each other's shared heaps
};

struct HostSetup : HostTerms {
  Ranks ranks;  // a rank's index here is its *place*

  bool has_segment() const { return ranks.size() > 1; }
  bool is_local(Rank rank) const { return has_rank(ranks, rank); }
  // The number of ranks, for a rank of another host.
  size_t place_of(Rank rank) const {
    const auto found = std::ranges::lower_bound(ranks, rank);
    return found != ranks.end() && *found == rank ? static_cast<size_t>(found - ranks.begin())
                                                  : ranks.size();
  }
};

// A collective's part of the *stream*, in which all chunks of all collectives follow each other.
// A position counts bytes from the stream's start. It picks a chunk's place in any ring, and all
// ranks and the agent work it out alike.
struct StreamSpan {
  StreamSpan(uint64_t after, const ChunkLayout& layout, bool has_uplink)
      : stride(stride_of(layout, has_uplink)),
        start(round_up(after, stride)),
        chunks(layout.chunks()) {}

  uint64_t position_of(uint64_t chunk) const { return start + chunk * stride; }
  uint64_t end() const { return position_of(chunks); }
  uint64_t chunks_below(uint64_t position) const {
    return std::min(chunks, (std::max(position, start) - start) / stride);
  }

  uint64_t stride;
  uint64_t start;
  uint64_t chunks;
};

// All ranks' input rings together should stay in the caches.
inline constexpr uint64_t kInputRingBytes = uint64_t{512} << 10;

struct alignas(kCacheLineBytes) CallEntry {
  SharedSignature signature;
  RegionOffset input;
  RegionOffset output;
  uint8_t is_lent = 0;  // the other ranks use the two buffers in place
};

// What a rank adds to its agent's counters.
enum Total : uint8_t { kCollectiveBytes, kMessageBytes, kSumChunks, kSumBytes, kTotals };

// The rank writes all of it.
struct RankState {
  // By collective number. An entry stays until all ranks have finished its collective.
  std::array<CallEntry, kMaxOpenCollectives> calls;

  // In collectives.
  alignas(kCacheLineBytes) Published<uint64_t> posted;
  Published<uint64_t> finished;
  // The stream positions that the rank's three passes have reached. See host_stage.h.
  Published<uint64_t> staged;
  Published<uint64_t> worked;
  Published<uint64_t> drained;

  // Set while the rank uses another's buffers. The agent clears it if the rank dies.
  alignas(kCacheLineBytes) Published<uint8_t> is_borrowing;
  // The `after_collectives` of its oldest unfinished block with a rank of this host, or else 0.
  Published<uint64_t> oldest_block;
  std::array<Published<uint64_t>, kTotals> totals;

  // Once this is set, no other rank begins to use this one's buffers.
  alignas(kCacheLineBytes) Published<uint8_t> has_closed;

  CallEntry& call(uint64_t number) { return calls[number % calls.size()]; }
  void count(Total total, uint64_t amount) { totals[total].set(totals[total].get() + amount); }
};

// The agent writes all of it.
struct UplinkState {
  // The sum ring has the network's results below this position.
  alignas(kCacheLineBytes) Published<uint64_t> delivered;
  alignas(kCacheLineBytes) std::array<uint8_t, kMaxStagingBytes / kMinPayloadBytes> left_out;
};

struct alignas(kCacheLineBytes) Note {
  enum Kind : uint8_t {
    kReady,      // a receive has been posted
    kPiece,      // the next `bytes` of its message are in this note's cell
    kLentPiece,  // they are in the sender's shared heap
  };
  SharedSignature signature;
  RegionOffset location;
  uint64_t bytes = 0;
  uint32_t tag = 0;
  uint32_t receive = 0;  // the receiver's id for the message
  Kind kind = kReady;
};

// The notes from one rank to another.
struct NoteRing {
  static constexpr uint64_t kNotes = 8;
  std::array<Note, kNotes> notes;
  alignas(kCacheLineBytes) Published<uint64_t> put;
  alignas(kCacheLineBytes) Published<uint64_t> taken;
};

// A view of a segment. Its memory starts as zeros, and most of it is never touched.
class HostSegment {
 public:
  HostSegment(const HostSetup& setup, uint8_t* memory);

  size_t bytes() const { return cells_at_ + ranks_ * ranks_ * NoteRing::kNotes * cell_bytes_; }

  size_t ranks() const { return ranks_; }
  RankState& rank(size_t place) const { return at<RankState>(states_at_)[place]; }
  UplinkState& uplink() const { return *at<UplinkState>(uplink_at_); }

  // The host's sums. With an uplink, the agent replaces each by the job's result.
  Staging sums(uint64_t start) const {
    return {memory_, sum_ring_bytes_, start, uplink().left_out.data()};
  }
  uint8_t* input_at(size_t place, uint64_t position) const {
    return memory_ + sum_ring_bytes_ + place * kInputRingBytes + position % kInputRingBytes;
  }

  NoteRing& notes(size_t from, size_t to) const {
    return at<NoteRing>(notes_at_)[from * ranks_ + to];
  }
  size_t cell_bytes() const { return cell_bytes_; }
  uint8_t* cell(size_t from, size_t to, uint64_t note) const {
    return memory_ + cells_at_ +
           ((from * ranks_ + to) * NoteRing::kNotes + note % NoteRing::kNotes) * cell_bytes_;
  }

  // The lowest value that any rank has published.
  uint64_t least(Published<uint64_t> RankState::* counter) const {
    uint64_t value = UINT64_MAX;
    for (size_t place = 0; place < ranks_; ++place)
      value = std::min(value, (rank(place).*counter).get());
    return value;
  }

  // A borrower sets its flag and then reads the lender's `has_closed`. A lender sets that and then
  // reads all the flags. So either the borrower keeps off, or the lender knows that it may not.
  void close(size_t place) const { rank(place).has_closed.set_and_fence(1); }
  bool is_anyone_borrowing() const;

 private:
  template <class T>
  T* at(size_t offset) const {
    return reinterpret_cast<T*>(memory_ + offset);
  }

  uint8_t* memory_;
  size_t ranks_;
  size_t sum_ring_bytes_;
  size_t cell_bytes_;
  size_t uplink_at_;
  size_t states_at_;
  size_t notes_at_;
  size_t cells_at_;
};

// While this lives, a rank may use the buffers of any lender that it finds open.
class Borrowing {
 public:
  Borrowing(const HostSegment& segment, size_t place)
      : segment_(segment), own_(segment.rank(place)) {
    own_.is_borrowing.set_and_fence(1);
  }
  Borrowing(const Borrowing&) = delete;
  Borrowing& operator=(const Borrowing&) = delete;
  ~Borrowing() { own_.is_borrowing.set(0); }

  bool is_open(size_t lender) const { return segment_.rank(lender).has_closed.get() == 0; }

 private:
  const HostSegment& segment_;
  RankState& own_;
};

}  // namespace weir
