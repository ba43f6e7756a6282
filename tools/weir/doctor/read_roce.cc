// Whether an mlx5 port's RDMA engine is on.
#include <array>
#include <cstdio>
#include <memory>

#include "tools/weir/doctor/read.h"

namespace weir::doctor {
namespace {

// With RoCE off, the driver makes no table of GIDs.
std::optional<bool> has_gids(const Root& root, const std::string& address) {
  const Path folder = kPciFolder / address / "infiniband";
  const Strings devices = root.names(folder);
  if (devices.empty() || !root.has(folder / devices.front() / "ports/1")) return {};
  return root.has(folder / devices.front() / "ports/1/gids/0");
}

// The address is safe in a shell, as parse_pci_address has made it.
Reading<bool> ask_devlink(const std::string& address) {
  const std::string command = fmt::format(
      "PATH=\"${{PATH:-/usr/bin}}:/usr/sbin:/sbin\" timeout 5 devlink dev param show pci/{} name "
      "enable_roce 2>&1",
      address);
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::popen(command.c_str(), "r"), ::pclose);
  std::array<char, 512> bytes{};
  const size_t size = pipe ? std::fread(bytes.data(), 1, bytes.size(), pipe.get()) : 0;
  const std::string_view answer(bytes.data(), size);
  if (answer.find("value true") != std::string_view::npos) return {true};
  if (answer.find("value false") != std::string_view::npos) return {false};
  if (answer.empty()) return {{}, "sysfs does not say, and devlink gave no answer"};
  return {{}, fmt::format("sysfs does not say; devlink: {}", answer.substr(0, answer.find('\n')))};
}

}  // namespace

Roce read_roce(const Root& root, const std::string& address) {
  const Path file = kPciFolder / address / "roce_enable";
  if (root.has(file)) return {root.read(file, parse_switch), file};
  // These show what is in force. devlink shows a new value even before the reload that applies it.
  if (const auto is_on = has_gids(root, address)) return {{is_on}};
  if (root.is_live()) return {ask_devlink(address)};
  return {{{}, "sysfs does not say, and devlink cannot be asked about a copy"}};
}

}  // namespace weir::doctor
