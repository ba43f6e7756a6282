// The report's JSON, and the text that is made from it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace weir::inspect {

using Json = nlohmann::ordered_json;

// All in ASCII, with U+FFFD for bytes that are not UTF-8.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json bits_per_second(uint64_t bytes, double seconds) {
  return bytes > 0 && seconds > 0 ? Json(8 * static_cast<double>(bytes) / seconds) : Json();
}

// These take what has been through `dump`. The first escapes all that a terminal would act on.
std::string printable(const Json& text);
std::string format_report(const Json& report);

}  // namespace weir::inspect
