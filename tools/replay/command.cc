#include "tools/replay/command.h"

#include "common/os/key_files.h"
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
  std::vector<Key> keys;
  keys.reserve(options.keys.size());
  for (const Path& path : options.keys) keys.push_back(read_key_file(path));
  CaptureReader reader(options.capture);
  replay::Replay replay(options, keys, [&] { return open_output(options); });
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
