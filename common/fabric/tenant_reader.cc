// Reads [[tenant]].
#include "common/base/name.h"
#include "common/base/spaces.h"
#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/readers.h"
#include "common/fabric/table_keys.h"

namespace weir {
namespace {

constexpr int64_t kMaxWeight = 1'000'000;
constexpr size_t kMaxTenants = 1024;

// Less would not hold one lane's reserve at the largest MTU, so no job could run.
constexpr uint64_t kMinQuotaBytes = 16 << 10;

uint64_t parse_quota(std::string_view text) {
  if (parse_size(text) < kMinQuotaBytes)
    throw Error("'{}' is below the least quota, {}", text, format_size(kMinQuotaBytes));
  return parse_pool_size(text);
}

// A user may paste the key itself here by mistake, so no error quotes the value.
std::string read_key_file(const TomlSection& section) {
  const auto path = section.text("key");
  if (!path) return {};
  const bool is_hex = path->size() == 2 * sizeof(Key) &&
                      path->find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  const bool is_key = path->find(std::string(kKeyPrefix) + "1:") != std::string::npos;
  if (path->empty() || path->find('\0') != std::string::npos || is_hex || is_key) {
    section.fail("key",
                 "`key` must be the path of a key file, and never the key itself; make one with "
                 "`weir keygen FILE`");
  }
  return *path;
}

Tenant read_tenant(const TomlSection& section) {
  section.allow_only(tenant_keys());
  Tenant tenant{.name = section.text("name").value_or(""),
                .key_file = read_key_file(section),
                .users = section.names_or_numbers("users"),
                .groups = section.names_or_numbers("groups")};
  if (!is_valid_name(tenant.name)) {
    section.fail("name", fmt::format("a tenant needs a `name` of 1 to {} bytes", kMaxNameBytes));
  }
  // Jobs would type the name as it looks, and silently miss this tenant's weight and quota.
  if (tenant.name.starts_with(' ') || tenant.name.ends_with(' ') || has_odd_space(tenant.name)) {
    section.fail("name",
                 "this `name` has a no-break or invisible space, or one at an end; remove it");
  }
  section.read_integer("weight", tenant.weight, 1, kMaxWeight);
  section.read("quota", tenant.quota_bytes, parse_quota);
  return tenant;
}

}  // namespace

std::vector<Tenant> read_tenants(const TomlSection& root) {
  std::vector<Tenant> tenants;
  for (const TomlSection& section : root.sections("tenant")) {
    if (tenants.size() == kMaxTenants)
      section.fail("name", fmt::format("a fabric has at most {} tenants", kMaxTenants));
    const Tenant& tenant = tenants.emplace_back(read_tenant(section));
    if (std::ranges::count(tenants, tenant.name, &Tenant::name) > 1) {
      section.fail("name", fmt::format("two tenants are named '{}'", tenant.name));
    }
    if (tenant.key_file.empty() != tenants.front().key_file.empty()) {
      section.fail("key",
                   fmt::format("only one of the tenants '{}' and '{}' has a `key`, and the other "
                               "could never join; give each its own, from `weir keygen`",
                               tenants.front().name, tenant.name));
    }
  }
  return tenants;
}

}  // namespace weir
