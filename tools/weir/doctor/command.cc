#include "tools/weir/doctor/command.h"

#include <array>

#include "tools/weir/doctor/checks.h"
#include "tools/weir/doctor/shell.h"
#include "tools/weir/output/json.h"
#include "tools/weir/output/print.h"

namespace weir::doctor {
namespace {

using output::Json;

const char* name_of(Verdict verdict) {
  return std::array{"ok", "unknown", "warning", "failure"}[static_cast<size_t>(verdict)];
}

std::string finding_text(const Finding& finding) {
  std::string text = fmt::format("  {:<9}{:<11}{}\n", name_of(finding.verdict), finding.check,
                                 escape(finding.text));
  const auto add = [&](const char* label, const std::string& line) {
    if (!line.empty()) text += fmt::format("{:22}{}{}\n", "", label, escape(line));
  };
  add("fix: ", finding.fix.advice);
  add("CAUTION: ", finding.fix.caution);
  for (const std::string& command : finding.fix.commands) add("  ", command);
  return text;
}

Json finding_json(const Section& section, const Finding& finding) {
  Json json{{"subject", section.subject},
            {"check", finding.check},
            {"verdict", name_of(finding.verdict)},
            {"text", finding.text}};
  if (finding.fix.advice.empty()) return json;
  json["fix"] = finding.fix.advice;
  if (!finding.fix.caution.empty()) json["caution"] = finding.fix.caution;
  json["commands"] = finding.fix.commands;
  return json;
}

std::string format_text(const Diagnosis& diagnosis) {
  std::string text;
  for (const Section& section : diagnosis.sections) {
    text += escape(section.subject);
    text +=
        section.description.empty() ? "\n" : fmt::format(" ({})\n", escape(section.description));
    for (const Finding& finding : section.findings) text += finding_text(finding);
    text += '\n';
  }
  for (const std::string& note : diagnosis.notes) text += escape(note) + '\n';
  return text + fmt::format("Failures: {}. Warnings: {}. Unknown: {}.\n",
                            diagnosis.count(Verdict::kFailure), diagnosis.count(Verdict::kWarning),
                            diagnosis.count(Verdict::kUnknown));
}

std::string format_json(const Diagnosis& diagnosis) {
  Json findings = Json::array();
  for (const Section& section : diagnosis.sections) {
    for (const Finding& finding : section.findings)
      findings.push_back(finding_json(section, finding));
  }
  const Json json{{"ready", diagnosis.count(Verdict::kFailure) == 0},
                  {"findings", findings},
                  {"notes", diagnosis.notes}};
  return output::dump_ascii(json, 2) + '\n';
}

}  // namespace

int examine(const DoctorOptions& options) {
  const Target target = read_target(options);
  const Diagnosis diagnosis = diagnose(target);
  output::print(options.as_json ? format_json(diagnosis) : format_text(diagnosis), "the findings");
  // A survey includes NICs that were never meant for Weir, so its failures do not count.
  return diagnosis.count(Verdict::kFailure) > 0 && !target.is_survey ? 1 : 0;
}

}  // namespace weir::doctor
