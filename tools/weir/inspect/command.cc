#include "tools/weir/inspect/command.h"

#include "tools/weir/inspect/json.h"
#include "tools/weir/inspect/summary.h"
#include "tools/weir/output/print.h"

namespace weir {
namespace inspect {
namespace {

Json report_of(const Summary& summary) {
  Json report;
  report["frames"] = summary.frames;
  report["roce_frames"] = summary.roce_frames;
  report["bad_icrc"] = summary.bad_icrc;
  report["unchecked_icrc"] = summary.unchecked_icrc;
  report["malformed_frames"] = summary.malformed_frames;
  report["weir_frames"] = summary.weir_frames;
  report["sealed_frames"] = summary.sealed_frames;
  report["repeated_frames"] = summary.repeated_frames;
  report["missed_frames"] = summary.missed_frames;
  report["bytes"] = summary.bytes;
  report["start_ns"] = summary.start ? Json(summary.start->count()) : Json();
  report["seconds"] = summary.seconds;
  report["bits_per_second"] = bits_per_second(summary.bytes, summary.seconds);
  report["captured_at"] = summary.captured_at;
  report["retransmits"] = summary.retransmits;
  report["forgiven"] = summary.forgiven;
  report["ecn_marked"] = summary.ecn_marked;
  report["cnps"] = summary.cnps;
  report["pauses"] = summary.pauses;
  report["pauses_by_sender"] = summary.pauses_by_sender;
  report["warnings"] = summary.warnings;
  report["jobs_omitted"] = summary.jobs_omitted;
  // The round trip makes paths and names valid UTF-8. The jobs' reports already are.
  report = Json::parse(dump_ascii(report));
  Json& jobs = report["jobs"] = Json::array();
  for (const std::string& job : summary.jobs) jobs.push_back(Json::parse(job));
  return report;
}

}  // namespace
}  // namespace inspect

int inspect_capture(const InspectOptions& options) {
  const inspect::Json report = inspect::report_of(inspect::summarize_capture(options));
  for (const inspect::Json& warning : report["warnings"])
    say("warning: " + inspect::printable(warning));
  output::print(
      options.as_json ? output::dump_ascii(report, 2) + "\n" : inspect::format_report(report),
      "the report");
  return 0;
}

}  // namespace weir
