#include "host/client/loss_report.h"

#include <algorithm>
#include <vector>

namespace weir {

size_t bitmap_bytes_for(const Signature& signature, uint16_t ranks) {
  return ChunkLayout(signature, ranks, WEIR_LEAST_CHUNK_BYTES).bitmap_bytes();
}

void report_losses(const uint8_t* bitmap, const Signature& signature,
                   const ChunkLayout& chunk_layout, Rank rank, weir_losses& losses) {
  const size_t element_bytes = size_of(signature.type);
  std::vector<weir_range> ranges;
  for (uint64_t chunk = 0; bitmap != nullptr && chunk < chunk_layout.chunks(); ++chunk) {
    if (((bitmap[chunk / 8] >> (chunk % 8)) & 1) == 0) continue;
    const ChunkRole role = chunk_layout.role(chunk, rank);
    ranges.push_back({role.input.value_or(0) / element_bytes, role.bytes / element_bytes});
  }
  losses.chunks = chunk_layout.chunks();
  losses.forgiven = ranges.size();
  if (losses.ranges == nullptr) return;
  std::ranges::sort(ranges, {}, &weir_range::first);
  std::copy_n(ranges.begin(), std::min<uint64_t>(ranges.size(), losses.capacity), losses.ranges);
}

}  // namespace weir
