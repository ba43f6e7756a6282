// The two fields in which the frames of a run differ, and what they add to the ICRC.
//
// A CRC is linear. So the ICRC up to the payload is a constant of the run, XORed with a term that
// takes two multiplications, and no frame's headers need be read again.
#pragma once

#include "common/kernels/crc.h"
#include "common/wire/header.h"
#include "common/wire/header_layout.h"

namespace weir {

// Their distances back from the payload. The PSN's word also has the BTH's ack request.
inline constexpr size_t kPsnBeforePayload = kHeaderBytes + 4;
inline constexpr size_t kChunkBeforePayload = kHeaderBytes - field::kChunk;

inline const CrcPatch kRunPatch(kPsnBeforePayload, kChunkBeforePayload);

// `head_end` is where the payload starts.
inline uint32_t crc_term_of_run(const uint8_t* head_end, const CrcPatch& patch = kRunPatch) {
  return patch.of(load<uint32_t>(head_end - kPsnBeforePayload),
                  load<uint32_t>(head_end - kChunkBeforePayload));
}

}  // namespace weir
