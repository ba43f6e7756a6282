#include "tools/weir/replay/command.h"

#include "tools/weir/output/print.h"
#include "tools/weir/replay/replay.h"
#include "tools/weir/replay/report.h"

namespace weir {

int replay_capture(const ReplayOptions& options) {
  CaptureReader reader(options.capture);
  replay::Replay replay(options);
  while (!replay.has_stopped()) {
    const auto record = reader.next();
    if (!record) break;
    replay.take(*record);
  }
  replay::Findings findings = replay.finish();
  for (const std::string& warning : reader.warnings()) findings.note_lack(warning);
  output::print(options.as_json ? format_json(findings) : format_text(findings), "the findings");
  return findings.differences == 0 ? 0 : 1;
}

}  // namespace weir
