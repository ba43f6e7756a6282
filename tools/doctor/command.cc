#include "tools/doctor/command.h"

#include "tools/doctor/checks.h"
#include "tools/doctor/report.h"
#include "tools/output/print.h"

namespace weir::doctor {

int examine(const DoctorOptions& options) {
  const Patient patient = admit(options);
  const Diagnosis diagnosis = diagnose(patient);
  output::print(options.as_json ? format_json(diagnosis) : format_text(diagnosis), "the findings");
  // A survey takes in NICs that were never meant for Weir.
  return diagnosis.count(Verdict::kFailure) > 0 && !patient.is_survey ? 1 : 0;
}

}  // namespace weir::doctor
