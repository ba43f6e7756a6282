#include "common/fabric/toml_section.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/name.h"
#include "common/base/suggest.h"
#include "common/fabric/table_keys.h"

namespace weir {

void TomlSection::fail(std::string_view key, const std::string& cause) const {
  const toml::node* const node = has(key) ? table_->get(key) : table_;
  throw Error("{}:{}: {}", file_name_, std::max(1U, node->source().begin.line), cause);
}

void TomlSection::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : *table_) {
    if (std::ranges::count(keys, key.str()) > 0) continue;
    const std::string tables = tables_that_take(key.str());
    std::string hint =
        tables.empty() ? suggest(key.str(), keys) : fmt::format(" It is a key of {}.", tables);
    // In TOML, a key belongs to the last table above it.
    if (std::ranges::count(kSettingKeys, key.str()) > 0)
      hint += " As a setting of the whole fabric, it goes above every table.";
    fail(key.str(), fmt::format("unknown key '{}' in {}.{} Known here: {}", key.str(), title_, hint,
                                fmt::join(keys, ", ")));
  }
}

void TomlSection::require(std::string_view key) const {
  if (!has(key)) fail(key, fmt::format("{} needs `{}`", title_, key));
}

void TomlSection::read_flag(std::string_view key, bool& value) const {
  if (!has(key)) return;
  const auto* flag = table_->get_as<bool>(key);
  if (flag == nullptr) fail(key, fmt::format("`{}` must be true or false, without quotes", key));
  value = flag->get();
}

std::optional<std::string> TomlSection::text(std::string_view key) const {
  if (!has(key)) return {};
  if (const auto* value = table_->get_as<std::string>(key)) return value->get();
  fail(key, fmt::format("`{}` must be a string in quotes", key));
}

std::vector<std::string> TomlSection::texts(std::string_view key) const {
  const auto* array = table_->get_as<toml::array>(key);
  if (array == nullptr || !array->is_homogeneous(toml::node_type::string)) {
    fail(key, fmt::format(R"({} needs `{}`, a list of strings like ["a", "b"])", title_, key));
  }
  std::vector<std::string> values;
  for (const toml::node& item : *array) values.push_back(item.as_string()->get());
  return values;
}

std::vector<std::string> TomlSection::text_or_texts(std::string_view key) const {
  if (const auto* value = table_->get_as<std::string>(key)) return {value->get()};
  return texts(key);
}

std::vector<unsigned> TomlSection::number_or_numbers(std::string_view key, int64_t most) const {
  std::vector<unsigned> numbers;
  const auto add = [&](const toml::node& item) {
    const int64_t number = item.value_exact<int64_t>().value_or(-1);
    if (number < 0 || number > most) {
      fail(key, fmt::format("`{}` must be a whole number from 0 to {}, or a list like [2, 3], "
                            "without quotes",
                            key, most));
    }
    numbers.push_back(static_cast<unsigned>(number));
  };
  const toml::node& value = *table_->get(key);
  if (const toml::array* const list = value.as_array()) {
    for (const toml::node& item : *list) add(item);
  } else {
    add(value);
  }
  return numbers;
}

std::vector<std::string> TomlSection::names_or_numbers(std::string_view key) const {
  std::vector<std::string> values;
  if (!has(key)) return values;
  const auto refuse = [&] {
    fail(key,
         fmt::format(R"(`{}` must be a list of names or numbers, like ["backup", 1001])", key));
  };
  const auto* array = table_->get_as<toml::array>(key);
  if (array == nullptr) refuse();
  for (const toml::node& item : *array) {
    values.push_back(item.is_integer() ? fmt::to_string(item.as_integer()->get())
                                       : item.value_or<std::string>(""));
    if (!is_valid_name(values.back())) refuse();
  }
  return values;
}

std::optional<TomlSection> TomlSection::section(std::string_view key) const {
  if (!has(key)) return {};
  const auto* table = table_->get_as<toml::table>(key);
  if (table == nullptr) fail(key, fmt::format(R"(write `{0}` as {0}.NAME = "...")", key));
  return TomlSection(*table, file_name_, fmt::format("`{}`", key));
}

TomlSection TomlSection::table(std::string_view key) const {
  static const toml::table kEmpty;
  const std::string title = title_.starts_with('[')
                                ? fmt::format("{}.{}]", title_.substr(0, title_.size() - 1), key)
                                : fmt::format("[{}]", key);
  const auto* found = has(key) ? table_->get_as<toml::table>(key) : &kEmpty;
  if (found == nullptr)
    fail(key, fmt::format("write `{}` as one table, {}, with single brackets", key, title));
  return {*found, file_name_, title};
}

std::vector<TomlSection> TomlSection::sections(std::string_view key) const {
  std::vector<TomlSection> found;
  if (!has(key)) return found;
  const std::string title = title_.starts_with("[[")
                                ? fmt::format("{}.{}]]", title_.substr(0, title_.size() - 2), key)
                                : fmt::format("[[{}]]", key);
  const auto* array = table_->get_as<toml::array>(key);
  if (array == nullptr || !(array->empty() || array->is_array_of_tables())) {
    fail(key, fmt::format("write each {} under its own {}, with double brackets", key, title));
  }
  for (const toml::node& item : *array) {
    found.emplace_back(*item.as_table(), file_name_, title);
  }
  return found;
}

int64_t TomlSection::integer(std::string_view key, int64_t least, int64_t most) const {
  const auto* value = table_->get_as<int64_t>(key);
  if (value == nullptr || value->get() < least || value->get() > most) {
    fail(key, fmt::format("`{}` must be a whole number from {} to {}, without quotes", key, least,
                          most));
  }
  return value->get();
}

size_t TomlSection::choice(std::string_view key, std::span<const std::string_view> names) const {
  const std::string written = scalar(key);
  const auto name = std::ranges::find(names, written);
  if (name == names.end()) {
    fail(key, fmt::format("`{}` is '{}', but must be {}", key, written, fmt::join(names, " or ")));
  }
  return static_cast<size_t>(name - names.begin());
}

std::string TomlSection::scalar(std::string_view key) const {
  if (const auto* value = table_->get_as<int64_t>(key)) return fmt::to_string(value->get());
  if (const auto* value = table_->get_as<double>(key)) return fmt::to_string(value->get());
  return text(key).value_or("");
}

}  // namespace weir
