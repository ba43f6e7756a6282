#include "tools/weir/doctor/command.h"

#include "tools/weir/doctor/checks.h"
#include "tools/weir/doctor/report.h"
#include "tools/weir/output/print.h"

namespace weir::doctor {

int examine(const DoctorOptions& options) {
  const Target target = admit(options);
  const Diagnosis diagnosis = diagnose(target);
  output::print(options.as_json ? format_json(diagnosis) : format_text(diagnosis), "the findings");
  // A survey takes in NICs that were never meant for Weir.
  return diagnosis.count(Verdict::kFailure) > 0 && !target.is_survey ? 1 : 0;
}

}  // namespace weir::doctor
