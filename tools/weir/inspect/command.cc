#include "tools/weir/inspect/command.h"

#include "tools/weir/inspect/json.h"
#include "tools/weir/inspect/survey.h"
#include "tools/weir/output/print.h"

namespace weir {
namespace inspect {
namespace {

Json report_of(const Survey& survey) {
  Json report;
  report["frames"] = survey.frames;
  report["roce_frames"] = survey.roce_frames;
  report["bad_icrc"] = survey.bad_icrc;
  report["unchecked_icrc"] = survey.unchecked_icrc;
  report["malformed_frames"] = survey.malformed_frames;
  report["weir_frames"] = survey.weir_frames;
  report["sealed_frames"] = survey.sealed_frames;
  report["repeated_frames"] = survey.repeated_frames;
  report["missed_frames"] = survey.missed_frames;
  report["bytes"] = survey.bytes;
  report["start_ns"] = survey.start ? Json(survey.start->count()) : Json();
  report["seconds"] = survey.seconds;
  report["bits_per_second"] = bits_per_second(survey.bytes, survey.seconds);
  report["captured_at"] = survey.captured_at;
  report["retransmits"] = survey.retransmits;
  report["forgiven"] = survey.forgiven;
  report["ecn_marked"] = survey.ecn_marked;
  report["cnps"] = survey.cnps;
  report["pauses"] = survey.pauses;
  report["pauses_by_sender"] = survey.pauses_by_sender;
  report["warnings"] = survey.warnings;
  report["jobs_omitted"] = survey.jobs_omitted;
  // This makes paths and names valid UTF-8, as the jobs' are.
  report = Json::parse(dump_ascii(report));
  Json& jobs = report["jobs"] = Json::array();
  for (const std::string& job : survey.jobs) jobs.push_back(Json::parse(job));
  return report;
}

}  // namespace
}  // namespace inspect

int inspect_capture(const InspectOptions& options) {
  const inspect::Json report = inspect::report_of(inspect::survey_capture(options));
  for (const inspect::Json& warning : report["warnings"])
    say("warning: " + inspect::printable(warning));
  output::print(
      options.as_json ? output::dump_ascii(report, 2) + "\n" : inspect::format_report(report),
      "the report");
  return 0;
}

}  // namespace weir
