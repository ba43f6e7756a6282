// The switch that one section of a capture is of, and how to read the frames that are its own.
#pragma once

#include "common/capture/description.h"
#include "common/transport/seal_reader.h"
#include "tools/weir/inspect/keys.h"
#include "tools/weir/inspect/names.h"
#include "tools/weir/replay/frames.h"

namespace weir::replay {

class CapturedSwitch {
 public:
  // Throws an Error for an agent's section, or an encrypted one that none of the keys fits.
  CapturedSwitch(Description description, std::span<KeyFile> keys);
  CapturedSwitch(const CapturedSwitch&) = delete;
  CapturedSwitch& operator=(const CapturedSwitch&) = delete;

  const Description& description() const { return description_; }
  const Fabric& fabric() const { return fabric_; }
  const Switch& self() const { return self_; }
  const Secrets& secrets() const { return secrets_; }
  const inspect::Names& names() const { return names_; }
  // By port.
  std::vector<std::string> peers() const;
  bool is_of_this_release() const { return description_.release == Description().release; }
  // What keeps its core from running again, if anything.
  std::optional<std::string> lack_for_engine() const;

  // Empty unless it is a lane's frame that starts or ends at the switch.
  std::optional<WeirFrame> read_own(const RecordedFrame& frame) const;
  // A frame in the clear passes both. A plaintext lasts until the next frame is opened.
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
