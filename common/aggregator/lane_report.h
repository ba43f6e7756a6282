// What status reports and checks for failures want to know about a lane. Call these on the lane's
// core, or while that is halted.
#pragma once

#include "common/aggregator/lane.h"
#include "common/aggregator/lane_view.h"

namespace weir {

LaneView view_of(const Lane& lane);

// The children that hold up the oldest chunk.
std::vector<Rank> laggards_of(const Lane& lane);

// A child that is still in the job, and does not answer.
std::optional<Rank> child_cut_off(const Lane& lane, Duration limit);

// Whether a child still lacks a result of an earlier collective, given that all those exist.
bool owes_results_before(const Lane& lane, CollectiveNumber collective);

}  // namespace weir
