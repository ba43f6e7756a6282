// Which of DPDK's installed drivers claims a device, without loading any.
#include "tools/weir/doctor/read.h"

namespace weir::doctor {
namespace {

// One for each version of DPDK that is installed.
std::vector<Path> pmd_folders(const Root& root) {
  std::vector<Path> folders;
  for (const Path parent : {"/usr/lib/x86_64-linux-gnu/dpdk", "/usr/lib64/dpdk",
                            "/usr/local/lib/x86_64-linux-gnu/dpdk", "/usr/local/lib64/dpdk"}) {
    for (const std::string& name : root.names(parent)) {
      if (name.starts_with("pmds-")) folders.push_back(parent / name);
    }
  }
  return folders;
}

// Each driver has a C string of JSON, with `"pci_ids": [[vendor, device, …], …]` in decimal.
bool claims(std::string_view library, uint64_t vendor, uint64_t device) {
  constexpr std::string_view kMarker = "PMD_INFO_STRING=";
  const std::string entry = fmt::format("[{}, {},", vendor, device);
  for (size_t at = library.find(kMarker); at != std::string_view::npos;
       at = library.find(kMarker, at + 1)) {
    const std::string_view info = library.substr(at, library.find('\0', at) - at);
    if (info.find(entry) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

Reading<std::string> find_pmd(const Root& root, uint64_t vendor, uint64_t device) {
  const std::vector<Path> folders = pmd_folders(root);
  if (folders.empty()) return {{}, "no folder dpdk/pmds-* is under /usr or /usr/local"};
  Reading<std::string> none{""};
  for (const Path& folder : folders) {
    for (const std::string& name : root.names(folder)) {
      // Packages name each library by its full version; shorter names are links to it.
      if (!name.starts_with("librte_net_") || split(name, ".").size() != 4) continue;
      const Reading<std::string> library = root.text(folder / name);
      if (!library) none = library;
      if (library && claims(*library, vendor, device)) return {name};
    }
  }
  return none;
}

}  // namespace weir::doctor
