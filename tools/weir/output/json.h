// JSON for the commands' reports. Keys stay in insertion order.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace weir::output {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Names come from files and off the wire, so both dumps replace invalid UTF-8 with U+FFFD.
inline std::string dump_document(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}
inline std::string dump_ascii(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace weir::output
