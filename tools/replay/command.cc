#include "tools/replay/command.h"

#include "tools/replay/replay.h"
#include "tools/replay/report.h"

namespace weir {
namespace {

Descriptor open_output(const ReplayOptions& options) {
  if (options.out.empty()) return {};
  std::error_code is_missing;
  if (std::filesystem::equivalent(options.out, options.capture, is_missing)) {
    throw Error("--out would overwrite the capture, {}", options.capture.string());
  }
  return open_for_writing(options.out);
}

}  // namespace

int replay_capture(const ReplayOptions& options) {
  CaptureReader reader(options.capture);
  replay::Replay replay(options, read_key_files(options.keys),
                        [&] { return open_output(options); });
  while (!replay.has_stopped()) {
    auto record = reader.next();
    if (!record) break;
    replay.take(std::move(*record));
  }
  replay::Findings findings = replay.finish();
  for (const std::string& warning : reader.warnings()) findings.note_lack(warning);
  fmt::print("{}", options.as_json ? format_json(findings) : format_text(findings));
  return findings.differences == 0 ? 0 : 1;
}

}  // namespace weir
