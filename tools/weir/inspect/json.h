// The report's JSON, and the text that is made from it.
#pragma once

#include "tools/weir/output/json.h"

namespace weir::inspect {

using output::dump_ascii;
using output::Json;
using output::or_null;

inline Json bits_per_second(uint64_t bytes, double seconds) {
  return bytes > 0 && seconds > 0 ? Json(8 * static_cast<double>(bytes) / seconds) : Json();
}

// These take a report that is valid UTF-8. The first escapes all that a terminal would act on.
std::string printable(const Json& text);
std::string format_report(const Json& report);

}  // namespace weir::inspect
