// The process, CPUs, memory and installed files.
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "tools/weir/doctor/read.h"

namespace weir::doctor {
namespace {

const Path kStatusFile = "/proc/self/status";
const Path kNodeFolder = "/sys/devices/system/node";

template <class Parse>
auto read_labelled(const Root& root, const Path& file, std::string_view label, Parse parse) {
  return root.read(file, [&](const std::string& text) {
    const auto rest = labelled(text, label);
    return rest ? parse(*rest) : std::nullopt;
  });
}

std::optional<Strings> parse_words(std::string_view text) { return split(text); }

std::optional<uint64_t> parse_limit(std::string_view text) {
  const Strings words = split(text);
  if (words.empty()) return {};
  return words[0] == "unlimited" || words[0] == "max" ? kUnlimited : parse_decimal(words[0]);
}

Process read_process(const Root& root) {
  return {
      .cpus = read_labelled(root, kStatusFile, "Cpus_allowed_list", parse_cpus),
      .capabilities = read_labelled(root, kStatusFile, "CapEff", parse_hex),
      .memlock_bytes = read_labelled(root, "/proc/self/limits", "Max locked memory", parse_limit)};
}

// Its folders are named like "hugepages-2048kB".
Reading<uint64_t> read_free_bytes(const Root& root, const Path& folder) {
  const auto sizes = root.list(folder);
  if (!sizes) return {{}, sizes.problem};
  uint64_t bytes = 0;
  for (const std::string& size : *sizes) {
    const Strings parts = split(size, "-k");
    const auto kibibytes = parts.size() == 3 ? parse_decimal(parts[1]) : std::nullopt;
    if (!kibibytes) continue;
    auto pages = root.read(folder / size / "free_hugepages", parse_decimal);
    if (!pages) return pages;
    // Only the machine's totals say how many of the free pages are reserved for a mapping.
    const auto reserved = root.read(folder / size / "resv_hugepages", parse_decimal);
    bytes += (*pages - std::min(*pages, reserved.value.value_or(0))) * (*kibibytes << 10);
  }
  return {bytes};
}

Hugepages read_hugepages(const Root& root, const Path& folder) {
  const Path file = folder / "hugepages-2048kB/nr_hugepages";
  return {.free_bytes = read_free_bytes(root, folder),
          .small_pages = root.read(file, parse_decimal).value.value_or(0),
          .small_pages_file = file};
}

// The tightest limit from this process's cgroup up, summed over the page sizes that are reserved.
uint64_t read_cgroup_hugepage_bytes(const Root& root) {
  const auto group = labelled(root.text("/proc/self/cgroup").value.value_or(""), "0::");
  if (!group) return kUnlimited;
  std::vector<Path> folders{"/sys/fs/cgroup"};
  for (const std::string& part : split(*group, "/")) folders.push_back(folders.back() / part);
  std::optional<uint64_t> total;
  for (const auto& [size, name] : {std::pair{"2048kB", "2MB"}, {"1048576kB", "1GB"}}) {
    const Path pages = fmt::format("/sys/kernel/mm/hugepages/hugepages-{}/nr_hugepages", size);
    if (root.read(pages, parse_decimal).value.value_or(0) == 0) continue;
    uint64_t minimum = kUnlimited;
    for (const Path& folder : folders) {
      const auto limit = root.read(folder / fmt::format("hugetlb.{}.max", name), parse_limit);
      minimum = std::min(minimum, limit.value.value_or(kUnlimited));
    }
    total = total.value_or(0) + std::min(minimum, kUnlimited - total.value_or(0));
  }
  return total.value_or(kUnlimited);
}

std::map<uint64_t, NumaNode> read_nodes(const Root& root) {
  std::map<uint64_t, NumaNode> nodes;
  for (const std::string& name : root.names(kNodeFolder)) {
    const auto number = name.starts_with("node") ? parse_decimal(name.substr(4)) : std::nullopt;
    if (!number) continue;
    nodes[*number] = {root.read(kNodeFolder / name / "cpulist", parse_cpus),
                      read_hugepages(root, kNodeFolder / name / "hugepages")};
  }
  return nodes;
}

// DPDK takes ice.pkg, or ice-SERIAL.pkg for one card, from these two folders.
Strings find_ice_packages(const Root& root) {
  Strings found;
  for (const Path folder : {"/lib/firmware/updates/intel/ice/ddp", "/lib/firmware/intel/ice/ddp"}) {
    for (const std::string& name : root.names(folder)) {
      const Strings parts = split(name, "-.");
      const bool is_for_one_card = parts.size() > 2 && parts[0] == "ice" && parts[1].size() == 16;
      if ((name.starts_with("ice.pkg") || is_for_one_card) && root.has(folder / name))
        found.push_back(folder / name);
    }
  }
  return found;
}

bool has_rdma_core(const Root& root) {
  const auto has_library = [&](const Path& name) {
    const auto holds_it = [&](const char* folder) { return root.has(folder / name); };
    return std::ranges::any_of(
        std::array{"/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"},
        holds_it);
  };
  return has_library("libibverbs.so.1") && has_library("libmlx5.so.1");
}

// In a saved copy, permissions are compared with the ids of the user who saved it.
Reading<bool> saved_user_may_use(const Root& root, const struct stat& file) {
  const auto ids = [&](const char* label) {
    return read_labelled(root, kStatusFile, label, parse_words);
  };
  const auto has = [](const Reading<Strings>& list, unsigned id) {
    return list && std::ranges::count(*list, std::to_string(id)) > 0;
  };
  const auto user = ids("Uid");
  if (!user) return {{}, user.problem};
  const bool is_member = has(ids("Gid"), file.st_gid) || has(ids("Groups"), file.st_gid);
  const unsigned wanted = has(user, file.st_uid) ? 0600 : (is_member ? 0060 : 0006);
  return {has(user, 0) || (file.st_mode & wanted) == wanted};
}

}  // namespace

Machine read_machine(const Root& root) {
  const auto vendor = read_labelled(root, "/proc/cpuinfo", "vendor_id", parse_words);
  return {.process = read_process(root),
          .cpu_flags = read_labelled(root, "/proc/cpuinfo", "flags", parse_words),
          .is_amd = vendor.value == Strings{"AuthenticAMD"},
          .hugepages = read_hugepages(root, "/sys/kernel/mm/hugepages"),
          .cgroup_hugepage_bytes = read_cgroup_hugepage_bytes(root),
          .nodes = read_nodes(root),
          .allows_no_iommu =
              root.text("/sys/module/vfio/parameters/enable_unsafe_noiommu_mode").value == "Y",
          .has_devbind =
              root.has("/usr/bin/dpdk-devbind.py") || root.has("/usr/local/bin/dpdk-devbind.py"),
          .has_rdma_core = has_rdma_core(root),
          .ice_packages = find_ice_packages(root)};
}

DeviceFile read_device_file(const Root& root, const Path& path) {
  const Path file = root.locate(path);
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {.path = path};
  // access(), because opening the file would claim the device.
  return {.path = path,
          .exists = true,
          .is_usable = root.is_live() ? Reading<bool>{::access(file.c_str(), R_OK | W_OK) == 0}
                                      : saved_user_may_use(root, status)};
}

}  // namespace weir::doctor
