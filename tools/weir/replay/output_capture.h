// Writes the capture for --out: the same frames, but with the replay's results in them.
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

  // The first call opens the file, so a refused capture leaves an existing file untouched.
  void add_section(Description description, std::span<const std::string> peers);
  // Writes `bytes` with the port, direction and time of `frame`.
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
