// A snapshot of one lane at an aggregator, for reports. Chunks count from the epoch's start.
#pragma once

#include <string_view>
#include <vector>

#include "common/wire/header.h"

namespace weir {

struct SlotView {
  int64_t chunk = 0;
  int64_t collective = 0;
  std::string_view phase;
  std::vector<size_t> awaited;  // children whose contribution or confirmation is missing
};

struct LaneView {
  TenantId tenant{};
  Epoch epoch;
  uint16_t lane = 0;
  int64_t watermark = 0;
  int64_t credit = 0;
  std::vector<Ipv4> children;
  std::vector<SlotView> slots;  // only the slots in use
};

}  // namespace weir
