// What a replay has found.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/aggregate/lane_view.h"
#include "common/base/time.h"
#include "common/wire/frame.h"

namespace weir::replay {

// These count from 0, and wrap.
inline uint32_t chunk_index(uint32_t wire) { return wire - ChunkNumber().wire(); }
inline uint32_t collective_index(uint32_t wire) { return wire - CollectiveNumber().wire(); }
inline bool is_before(uint32_t wire, uint32_t other) {
  return static_cast<int32_t>(wire - other) < 0;
}

// Whether its payload is something that an aggregator has made, or handed on.
inline bool carries_chunk(const WeirFrame& frame) {
  return (frame.header.kind == Kind::kResult || frame.header.kind == Kind::kContribution) &&
         !frame.payload.empty();
}

struct Difference {
  uint64_t frame = 0;
  std::optional<Header> chunk;  // of the frame that is to blame, if it is about one
  std::string text;
};

struct Event {
  uint64_t frame = 0;
  Duration time{};  // since the capture's first frame
  uint32_t epoch = 0;
  std::string text;
};

struct State {
  uint64_t frame = 0;
  std::vector<LaneView> lanes;
  std::map<Ipv4, std::string> names;
};

struct Findings {
  // It keeps each once, and only the first few.
  void note_lack(std::string text) {
    if (lacks.size() < 20 && std::ranges::count(lacks, text) == 0) lacks.push_back(std::move(text));
  }
  void note(Difference difference) {
    if (differences++ == 0) first_difference = std::move(difference);
  }

  std::string node;
  uint64_t frames = 0;
  uint64_t frames_through_core = 0;
  uint64_t missed_frames = 0;
  uint64_t chunks = 0;  // that were combined again
  // Frames of results and partial sums that the switch sent.
  uint64_t results_checked = 0;
  uint64_t results_unchecked = 0;
  uint64_t differences = 0;
  std::optional<Difference> first_difference;
  std::vector<std::string> lacks;
  std::optional<State> state;
  std::optional<std::vector<Event>> life;
};

}  // namespace weir::replay
