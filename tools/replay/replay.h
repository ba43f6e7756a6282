// Takes a switch's capture record by record, and compares what the switch sent with what it sends
// again: through its core for as long as the capture has every turn, and else through slots.
#pragma once

#include <functional>

#include "common/pcap/blocks.h"
#include "common/seal/reader.h"
#include "tools/inspect/keys.h"
#include "tools/replay/core_replay.h"
#include "tools/replay/life.h"
#include "tools/replay/slot_replay.h"

namespace weir::replay {

class Replay {
 public:
  // The output is opened only once there is something to replay.
  Replay(const ReplayOptions& options, std::vector<KeyFile> keys,
         std::function<Descriptor()> open_output);

  // Throws an Error for a capture that cannot be replayed at all.
  void take(Record record);
  bool has_stopped() const { return findings_.state.has_value(); }
  Findings finish();

 private:
  struct Frame : SentFrame {
    uint64_t number = 0;
    Duration time{};
    bool is_inbound = false;
  };

  void start_section(const SectionStart& start);
  void take_frame(const CapturedFrame& captured);
  void play_turn(const TurnEnd& turn);
  // False if the core has gone another way.
  bool compare(const Frame& recorded, const SentFrame* replayed);
  void end_section();
  void check_icrc(const Frame& frame);
  void leave_core(const std::string& reason);
  void play_in_slots(const Frame& frame);
  void note_payloads(const Frame& frame, const Header& header, ConstBytes recorded,
                     ConstBytes replayed);

  // Empty unless it is a lane's frame that starts or ends at the switch.
  std::optional<WeirFrame> read_own(const Frame& frame) const;
  std::optional<std::vector<uint8_t>> plaintext_of(WeirFrame frame);
  void follow(const Frame& frame, std::optional<Drop> fate = {});
  void stop_at(const Frame& frame);
  std::string name_of(Ipv4 ip) const;
  void write(uint32_t port, Direction direction, Duration time, ConstBytes bytes);
  void flush_output();

  const ReplayOptions& options_;
  std::vector<KeyFile> keys_;
  std::function<Descriptor()> open_output_;
  Descriptor output_;
  Blocks unwritten_;
  Findings findings_;
  std::optional<Life> life_;
  std::optional<Duration> first_time_;
  std::optional<State> latest_lanes_;  // at the end of a section that had any

  // Of the present section.
  Fabric fabric_;
  Address address_;
  std::map<Ipv4, std::string> names_;
  bool is_same_release_ = true;
  std::optional<SealReader> seals_;
  std::optional<CoreReplay> core_;
  std::vector<Frame> turn_;
  std::optional<Difference> first_forgery_;
  SlotReplay slots_;
};

}  // namespace weir::replay
