// A fact about the machine, or the reason why it could not be read.
#pragma once

#include <optional>
#include <string>
#include <utility>

namespace weir::doctor {

template <class T>
struct Reading {
  std::optional<T> value;
  std::string problem;

  static Reading unknown(std::string reason) { return {std::nullopt, std::move(reason)}; }

  explicit operator bool() const { return value.has_value(); }
  const T& operator*() const { return *value; }
  const T* operator->() const { return &*value; }
};

}  // namespace weir::doctor
