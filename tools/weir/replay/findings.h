// What a replay has found.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/aggregator/lane_view.h"
#include "tools/weir/inspect/names.h"
#include "tools/weir/replay/frames.h"

namespace weir::replay {

struct Difference {
  uint64_t frame = 0;
  std::optional<Header> chunk;  // the frame's header, if it carries a chunk
  std::string text;
};

// One line of --follow.
struct Event {
  uint64_t frame = 0;
  Duration time{};  // since the capture's first frame
  uint32_t epoch = 0;
  std::string text;
};

// For --stop: the switch's lanes after a frame.
struct State {
  uint64_t frame = 0;
  std::vector<LaneView> lanes;
  inspect::Names names;
};

struct Findings {
  // Notes something that the replay needed and did not have. Keeps the first 20 distinct texts.
  void note_lack(std::string text) {
    if (lacks.size() < 20 && std::ranges::count(lacks, text) == 0) lacks.push_back(std::move(text));
  }
  void note(Difference difference) {
    if (differences++ == 0) first_difference = std::move(difference);
  }

  std::string node;
  uint64_t frames = 0;
  uint64_t frames_through_engine = 0;
  uint64_t missed_frames = 0;
  uint64_t chunks = 0;  // recomputed by the replay
  // Frames of results and partial sums that the switch sent.
  uint64_t results_checked = 0;
  uint64_t results_unchecked = 0;
  uint64_t differences = 0;
  std::optional<Difference> first_difference;
  std::vector<std::string> lacks;
  std::optional<State> state;
  std::optional<std::vector<Event>> history;
};

}  // namespace weir::replay
