// The capture that `--out` asks for: the same frames, but with the replay's results in them.
#pragma once

#include "common/capture/blocks.h"
#include "tools/weir/replay/command.h"
#include "tools/weir/replay/frames.h"

namespace weir::replay {

// Without `--out` it does nothing. Each call may throw an Error.
class OutputCapture {
 public:
  explicit OutputCapture(const ReplayOptions& options)
      : path_(options.out), capture_(options.capture) {}

  // The first opens the file, so a capture that is refused leaves it as it was.
  void add_section(Description description, std::span<const std::string> peers);
  // With these bytes in place of the frame's own.
  void add_frame(const RecordedFrame& frame, ConstBytes bytes);
  void flush();

 private:
  void open();

  Path path_;
  Path capture_;
  Descriptor file_;
  Blocks unwritten_;
};

}  // namespace weir::replay
