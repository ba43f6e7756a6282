#include "common/os/ancestors.h"

#include <fstream>

#include "common/os/files.h"

namespace weir {
namespace {

// None if the file cannot be read.
std::vector<std::string> items_of(const Path& path, char separator) {
  std::vector<std::string> items;
  std::ifstream file(path);
  for (std::string item; std::getline(file, item, separator);) items.push_back(item);
  return items;
}

std::optional<std::string> after_prefix(const std::vector<std::string>& items,
                                        std::string_view prefix) {
  for (const std::string& item : items) {
    if (item.starts_with(prefix) && item.size() > prefix.size()) return item.substr(prefix.size());
  }
  return {};
}

}  // namespace

std::optional<std::string> Ancestor::variable(std::string_view name) const {
  return after_prefix(variables, std::string(name) + "=");
}

std::vector<Ancestor> ancestors() {
  std::vector<Ancestor> chain;
  for (std::string pid = "self"; pid != "0";) {
    const Path folder = Path("/proc") / pid;
    chain.push_back({items_of(folder / "cmdline", '\0'), items_of(folder / "environ", '\0')});
    pid = after_prefix(items_of(folder / "status", '\n'), "PPid:\t").value_or("0");
  }
  return chain;
}

std::string network_namespace_id() {
  std::error_code ignored;
  std::string id = std::filesystem::read_symlink("/proc/self/ns/net", ignored);
  for (const std::string& line : items_of("/proc/sys/kernel/random/boot_id", '\n')) id += line;
  return id;
}

}  // namespace weir
