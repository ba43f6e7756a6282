// What the `weir` command's subcommands share in reading their arguments.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <functional>

#include "common/base/error.h"

namespace weir {

struct Subcommand {
  const CLI::App* app = nullptr;
  // Returns the exit status.
  std::function<int()> run;
};

// `parse` throws an Error for text that is no good.
template <class T, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const std::string& type_name,
                        T& value, Parse parse, const std::string& help) {
  const auto set = [&value, parse, flag](const CLI::results_t& texts) {
    try {
      value = parse(texts.front());
      return true;
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  return app.add_option(flag, CLI::callback_t(set), help)->type_name(type_name);
}

// CLI11's own integers take "010" for octal and "-1" for a huge number.
template <class T>
auto whole_number(T least, T most) {
  return [=](const std::string& text) {
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
      throw Error("'{}' is not a whole number from {} to {}", text, least, most);
    }
    return value;
  };
}

inline std::string as_text(const std::string& text) {
  if (text.empty()) throw Error("it must not be empty");
  return text;
}

}  // namespace weir
