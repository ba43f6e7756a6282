// The switch that wrote one section of a capture: its configuration, its keys, and which frames
// start or end at it.
#pragma once

#include "common/capture/description.h"
#include "common/transport/seal_reader.h"
#include "tools/weir/inspect/keys.h"
#include "tools/weir/inspect/names.h"
#include "tools/weir/replay/frames.h"

namespace weir::replay {

class CapturedSwitch {
 public:
  // Throws an Error if an agent wrote the section, or if it is encrypted and none of the keys fits.
  CapturedSwitch(Description description, std::span<KeyFile> keys);
  CapturedSwitch(const CapturedSwitch&) = delete;
  CapturedSwitch& operator=(const CapturedSwitch&) = delete;

  const Description& description() const { return description_; }
  const Fabric& fabric() const { return fabric_; }
  const Switch& self() const { return self_; }
  const Secrets& secrets() const { return secrets_; }
  const inspect::Names& names() const { return names_; }
  // The node at the far end of each port.
  std::vector<std::string> peers() const;
  bool is_of_this_release() const { return description_.release == Description().release; }
  // What the capture or the keys lack for the switch's engine to be run again, if anything.
  std::optional<std::string> lack_for_engine() const;

  // Parses a lane's frame that starts or ends at the switch. Empty for any other frame.
  std::optional<WeirFrame> read_own(const RecordedFrame& frame) const;
  // Both are true for an unsealed frame. `open` points the frame's payload at its plaintext, which
  // is valid until the next call.
  bool has_key_for(const WeirFrame& frame) {
    return !frame.sealed || seals_.key_of(frame) != nullptr;
  }
  bool open(WeirFrame& frame) { return !frame.sealed || seals_.open(frame); }

 private:
  Description description_;
  Fabric fabric_;
  const Switch& self_;
  Secrets secrets_;
  SealReader seals_;
  inspect::Names names_;
};

}  // namespace weir::replay
