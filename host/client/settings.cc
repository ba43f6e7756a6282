#include "host/client/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <sstream>
#include <vector>

#include "common/base/name.h"
#include "common/base/rank.h"
#include "common/base/units.h"
#include "host/client/launchers.h"
#include "host/client/status.h"

namespace weir {
namespace {

constexpr Duration kDefaultTimeout = std::chrono::minutes(30);

std::optional<std::string> chosen(const char* given, const char* variable) {
  return given != nullptr ? given : environment(variable);
}

std::string name_setting(const char* given, const char* variable, std::string_view fallback) {
  std::string name = chosen(given, variable).value_or(std::string(fallback));
  if (!is_valid_name(name)) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "the name for {} must have 1 to {} bytes and no control characters", variable,
                      kMaxNameBytes);
  }
  return name;
}

// Ranks find each other by the job's name alone, so with a common default two jobs could add up
// each other's data.
std::string job_setting(const weir_config& config, const Launch& launch) {
  if (chosen(config.job, "WEIR_JOB")) return name_setting(config.job, "WEIR_JOB", {});
  const auto job = config.size != 0 ? find_launched_job(config.rank, config.size) : launch.job;
  if (job) return *job;
  if (launch.size == 1) return "default";
  throw StatusError(WEIR_ERROR_INVALID,
                    "nothing tells this job of {} ranks from another; set WEIR_JOB to a name that "
                    "its ranks share and no other job uses",
                    launch.size);
}

Duration timeout_setting(uint64_t given_ms) {
  if (given_ms != 0) return from_milliseconds(given_ms);
  const auto text = environment("WEIR_TIMEOUT");
  if (!text) return kDefaultTimeout;
  try {
    const Duration timeout = parse_duration(*text);
    if (timeout == Duration::zero()) throw Error("it must be above zero");
    return timeout;
  } catch (const Error& error) {
    throw StatusError(WEIR_ERROR_INVALID, "WEIR_TIMEOUT: {}", error.what());
  }
}

// The first name is the default.
template <class Choice>
Choice choice_setting(const char* given, std::string_view setting, const char* variable,
                      std::span<const std::string_view> names) {
  const std::string text = chosen(given, variable).value_or(std::string(names[0]));
  const auto name = std::ranges::find(names, text);
  if (name == names.end()) {
    throw StatusError(WEIR_ERROR_INVALID, "`{}` ({}) must be {} or {}, not '{}'", setting, variable,
                      fmt::join(names.first(names.size() - 1), ", "), names.back(), text);
  }
  return static_cast<Choice>(name - names.begin());
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, separator);) items.push_back(item);
  return items;
}

// `weir run` lists each rank's host in a file. Without that, agents go in natural order: h2 before
// h10.
std::vector<std::string> hosts_in(const FabricDir& dir) {
  dir.check_access();
  std::error_code ignored;
  if (std::filesystem::exists(dir.placement_file(), ignored)) {
    return split(read_file(dir.placement_file()), '\n');
  }
  std::vector<std::string> hosts;
  for (const auto& entry : std::filesystem::directory_iterator(dir.path, ignored)) {
    if (entry.path().extension() == kAgentSuffix) hosts.push_back(entry.path().stem());
  }
  std::ranges::sort(hosts, [](auto& a, auto& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return hosts;
}

}  // namespace

Duration from_milliseconds(uint64_t milliseconds) {
  return std::chrono::milliseconds(std::min(milliseconds, uint64_t{1} << 42));
}

std::string find_host(const FabricDir& dir, const char* given, int32_t rank) {
  const auto listed = chosen(given, "WEIR_HOST");
  const std::vector<std::string> hosts = listed ? split(*listed, ',') : hosts_in(dir);
  if (hosts.empty()) {
    throw StatusError(WEIR_ERROR_UNREACHABLE,
                      "no weir-agent listens in {}: start this program with `weir run`, or set "
                      "WEIR_DIR to the folder of a fabric that is up",
                      dir.path.string());
  }
  return hosts[static_cast<size_t>(rank) % hosts.size()];
}

Settings resolve_settings(const weir_config& config) {
  const Launch launch = config.size != 0 ? Launch{config.rank, config.size} : find_launch();
  const int32_t rank = launch.rank;
  const int32_t size = launch.size;
  if (size < 1 || size > static_cast<int32_t>(kMaxRanks) || rank < 0 || rank >= size) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "rank {} of {} is impossible: a job has 1 to {} ranks, counted from 0", rank,
                      size, kMaxRanks);
  }
  Settings settings{
      .rank = rank,
      .size = size,
      .job = job_setting(config, launch),
      .tenant = name_setting(config.tenant, "WEIR_TENANT", kDefaultTenant),
      .timeout = timeout_setting(config.timeout_ms),
      .aggregators = choice_setting<Aggregators>(config.aggregators, "aggregators",
                                                 "WEIR_AGGREGATORS", kAggregatorsNames),
      .stages = choice_setting<Stages>(config.stages, "stages", "WEIR_STAGES", kStagesNames)};

  const FabricDir dir =
      config.dir != nullptr ? FabricDir{config.dir} : FabricDir::from_environment();
  settings.host = find_host(dir, config.host, rank);
  settings.agent_socket = dir.agent_socket(settings.host);
  return settings;
}

}  // namespace weir
