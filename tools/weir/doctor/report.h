// A diagnosis, for people and for programs. Both forms are in ASCII.
#pragma once

#include "tools/weir/doctor/finding.h"

namespace weir::doctor {

std::string format_text(const Diagnosis& diagnosis);
std::string format_json(const Diagnosis& diagnosis);

}  // namespace weir::doctor
