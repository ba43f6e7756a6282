// Compares what a switch sent with what its replay gives, and says in the findings how they differ.
// One serves one section of a capture.
#pragma once

#include "tools/weir/replay/captured_switch.h"
#include "tools/weir/replay/findings.h"
#include "tools/weir/replay/slot_replay.h"

namespace weir::replay {

class Verifier {
 public:
  Verifier(CapturedSwitch& captured, Findings& findings) : switch_(captured), findings_(findings) {}

  // While the core runs: a frame that it dropped for its tag, one that the switch sent, and a turn
  // in which it sent more. `compare` is false if the core has gone another way.
  void note_bad_tag(const RecordedFrame& frame);
  bool compare(const RecordedFrame& recorded, const PortFrame* replayed);
  void note_extra_frame();

  // Otherwise, any frame. Returns it as the replay has it; none for a result that is not checked.
  std::optional<std::vector<uint8_t>> play_in_slots(const RecordedFrame& frame, SlotReplay& slots);

 private:
  void note_divergence(const Difference& difference);
  void note_payloads(uint64_t frame, const Header& header, ConstBytes recorded,
                     ConstBytes replayed);
  void note_unchecked(uint64_t frame);
  void check_icrc(const RecordedFrame& frame);
  // Empty if it cannot be opened.
  std::vector<uint8_t> plaintext_of(WeirFrame frame);

  CapturedSwitch& switch_;
  Findings& findings_;
  std::optional<Difference> first_bad_tag_;
};

}  // namespace weir::replay
