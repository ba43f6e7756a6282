// Takes a switch's capture record by record, and plays it again: through its core for as long as
// the capture has every turn, and else through slots.
#pragma once

#include "tools/weir/replay/chunk_history.h"
#include "tools/weir/replay/engine_replay.h"
#include "tools/weir/replay/judge.h"
#include "tools/weir/replay/output.h"

namespace weir::replay {

class Replay {
 public:
  // The options must outlast it. Throws an Error if a key file is refused.
  explicit Replay(const ReplayOptions& options);

  // Throws an Error for a capture that cannot be replayed at all.
  void take(const Record& record);
  bool has_stopped() const { return findings_.state.has_value(); }
  Findings finish();

 private:
  void start_section(const SectionStart& start);
  void end_section();
  void take_gap(const Gap& gap);
  void take_frame(const CapturedFrame& captured);

  void play_turn(const TurnEnd& turn);
  void receive_in_core(const RecordedFrame& frame);
  void compare_turn(std::span<const RecordedFrame> recorded, std::span<const PortFrame> sent,
                    uint32_t unsent);
  // `lack` says what the findings then go without, if anything.
  void leave_core(const std::string& lack = {});
  void play_in_slots(const RecordedFrame& frame);

  // After each frame that was played.
  void pass(const RecordedFrame& frame, std::optional<Drop> fate = {});
  void stop_at(const RecordedFrame& frame);
  State state_after(uint64_t frame) const;

  const ReplayOptions& options_;
  std::vector<KeyFile> keys_;
  Output output_;
  Findings findings_;
  std::optional<ChunkHistory> history_;
  std::optional<Duration> first_time_;
  std::optional<State> latest_lanes_;  // at the end of a section that had any

  // Of the present section.
  std::optional<CapturedSwitch> switch_;
  std::optional<Judge> judge_;
  std::optional<EngineReplay> engine_;
  std::vector<RecordedFrame> turn_;
  SlotReplay slots_;
};

}  // namespace weir::replay
