#include "host/stage/segment.h"

#include <bit>

namespace weir {
namespace {

// Each pair of ranks has cells of its own, so they shrink as the ranks grow in number.
size_t cell_bytes_for(size_t ranks) {
  constexpr size_t kCellsOfRankBytes = size_t{1} << 20;
  return std::clamp<size_t>(std::bit_floor(kCellsOfRankBytes / NoteRing::kNotes / ranks), 512,
                            32 << 10);
}

}  // namespace

HostSegment::HostSegment(const HostSetup& setup, uint8_t* memory)
    : memory_(memory),
      ranks_(setup.ranks.size()),
      sum_ring_bytes_(setup.sum_ring_bytes),
      cell_bytes_(cell_bytes_for(ranks_)),
      uplink_at_(setup.has_stage ? sum_ring_bytes_ + ranks_ * kInputRingBytes : 0),
      states_at_(uplink_at_ + sizeof(UplinkState)),
      notes_at_(states_at_ + ranks_ * sizeof(RankState)),
      cells_at_(notes_at_ + ranks_ * ranks_ * sizeof(NoteRing)) {}

bool HostSegment::is_anyone_borrowing() const {
  for (size_t place = 0; place < ranks_; ++place) {
    if (rank(place).is_borrowing.get() != 0) return true;
  }
  return false;
}

}  // namespace weir
