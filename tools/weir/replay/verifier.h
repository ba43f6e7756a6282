// Compares the frames that a switch sent with those of its replay, and records the differences in
// the findings. Each section of a capture has its own Verifier.
#pragma once

#include "tools/weir/replay/captured_switch.h"
#include "tools/weir/replay/findings.h"
#include "tools/weir/replay/slot_replay.h"

namespace weir::replay {

class Verifier {
 public:
  Verifier(CapturedSwitch& captured, Findings& findings) : switch_(captured), findings_(findings) {}

  // During an engine replay, for: a frame that the engine dropped for its GCM tag; a frame that the
  // switch sent; and a turn in which the engine sent more than the switch. `compare` returns false
  // once the engine has diverged from the capture.
  void note_bad_tag(const RecordedFrame& frame);
  bool compare(const RecordedFrame& recorded, const PortFrame* replayed);
  void note_extra_frame();

  // During a slot replay, for every frame. Returns the frame with the replay's payload, or nothing
  // for a result that could not be checked.
  std::optional<std::vector<uint8_t>> play_in_slots(const RecordedFrame& frame, SlotReplay& slots);

 private:
  void note_divergence(const Difference& difference);
  void note_payloads(uint64_t frame, const Header& header, ConstBytes recorded,
                     ConstBytes replayed);
  void note_unchecked(uint64_t frame);
  void check_icrc(const RecordedFrame& frame);
  // Empty if the frame cannot be decrypted.
  std::vector<uint8_t> plaintext_of(WeirFrame frame);

  CapturedSwitch& switch_;
  Findings& findings_;
  std::optional<Difference> first_bad_tag_;
};

}  // namespace weir::replay
