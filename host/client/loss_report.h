// Tells a caller which of its chunks were forgiven. The agent sets a bit for each.
#pragma once

#include "common/wire/chunk_layout.h"
#include "host/client/p2p_queue.h"
#include "host/client/weir.h"

namespace weir {

// Enough for the smallest chunks that a plan can have.
size_t bitmap_bytes_for(const Signature& signature, uint16_t ranks);

// `bitmap` is null for a collective without a tolerance.
void report_losses(const uint8_t* bitmap, const Signature& signature,
                   const ChunkLayout& chunk_layout, Rank rank, weir_losses& losses);

}  // namespace weir
