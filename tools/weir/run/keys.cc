#include "tools/weir/run/keys.h"

#include "common/daemon/key_files.h"

namespace weir {

void settle_key_paths(Fabric& fabric, const Path& fabric_file) {
  load_secrets(fabric, fabric_file, Needs::kAllKeys);
  if (!fabric.has_keys()) return;
  for (Tenant& tenant : fabric.tenants) tenant.key_file = key_path(tenant, fabric_file);
}

void name_throwaway_keys(Fabric& fabric, const std::vector<std::string>& tenants) {
  if (fabric.has_keys()) return;
  // More tenants must not split a static pool further.
  if (const auto partitions = fabric.static_partitions())
    fabric.partitions = static_cast<uint16_t>(*partitions);
  for (const std::string& name : tenants) {
    if (std::ranges::count(fabric.tenants, name, &Tenant::name) == 0)
      fabric.tenants.push_back({name});
  }
  for (size_t place = 0; place < fabric.tenants.size(); ++place) {
    fabric.tenants[place].key_file = fmt::format("throwaway-{}.key", place + 1);
  }
}

std::vector<Path> throwaway_keys(const Fabric& fabric, const FabricDir& dir) {
  std::vector<Path> paths;
  for (const Tenant& tenant : fabric.tenants) {
    if (fabric.has_keys() && Path(tenant.key_file).is_relative())
      paths.push_back(dir.path / tenant.key_file);
  }
  return paths;
}

}  // namespace weir
