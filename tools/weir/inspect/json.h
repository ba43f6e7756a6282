// The report of `weir inspect` is built as JSON, and its text is rendered from that.
#pragma once

#include "tools/weir/output/json.h"

namespace weir::inspect {

using output::dump_ascii;
using output::Json;
using output::or_null;

inline Json bits_per_second(uint64_t bytes, double seconds) {
  return bytes > 0 && seconds > 0 ? Json(8 * static_cast<double>(bytes) / seconds) : Json();
}

// Escapes the characters that a terminal would act on. Both functions need valid UTF-8.
std::string printable(const Json& text);
std::string format_report(const Json& report);

}  // namespace weir::inspect
