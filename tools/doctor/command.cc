#include "tools/doctor/command.h"

#include "tools/doctor/checks.h"
#include "tools/doctor/report.h"

namespace weir::doctor {

int examine(const DoctorOptions& options) {
  const Patient patient = admit(options);
  const Diagnosis diagnosis = diagnose(patient);
  fmt::print("{}", options.as_json ? format_json(diagnosis) : format_text(diagnosis));
  // A survey takes in NICs that were never meant for Weir.
  return diagnosis.count(Verdict::kFailure) > 0 && !patient.is_survey ? 1 : 0;
}

}  // namespace weir::doctor
