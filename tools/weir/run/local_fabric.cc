#include "tools/weir/run/local_fabric.h"

#include "common/os/clock.h"
#include "common/os/cpus.h"
#include "tools/weir/output/print.h"
#include "tools/weir/status/status.h"

namespace weir {
namespace {

constexpr Duration kStartTimeout = std::chrono::seconds(30);
constexpr Duration kRoutingTimeout = std::chrono::seconds(2);
constexpr Duration kStopTimeout = std::chrono::seconds(3);
constexpr Duration kPollInterval = std::chrono::milliseconds(5);
constexpr Duration kAnswerTimeout = std::chrono::milliseconds(200);

// A lone switch does about as much work as all its agents together, but Linux balances CPUs by the
// number of processes that poll. So where daemons must share CPUs, the switch gets one without the
// agents. The process id picks it, so that launchers side by side spread out.
std::vector<unsigned> cpus_for(const Fabric& fabric, bool is_host) {
  std::vector<unsigned> cpus = allowed_cpus();
  const auto is_plain = [](const Node& node) { return node.cores == 1 && node.cpus.empty(); };
  const auto is_plain_host = [&](const Host& host) { return is_plain(host) && host.ranks == 1; };
  if (cpus.size() < 2 || fabric.hosts.size() < cpus.size() || fabric.switches.size() != 1 ||
      !is_plain(fabric.switches[0]) || !std::ranges::all_of(fabric.hosts, is_plain_host))
    return {};
  const unsigned for_switch = cpus[static_cast<size_t>(::getpid()) % cpus.size()];
  std::erase(cpus, for_switch);
  return is_host ? cpus : std::vector{for_switch};
}

}  // namespace

LocalFabric::LocalFabric(Supervisor& supervisor, const Workspace& workspace, Path capture,
                         uint64_t capture_ring_bytes)
    : supervisor_(supervisor),
      workspace_(workspace),
      capture_(std::move(capture)),
      capture_ring_bytes_(capture_ring_bytes) {}

LocalFabric::~LocalFabric() {
  std::vector<pid_t> pids;
  pids.reserve(pids_.size());
  for (const auto& [node, pid] : pids_) pids.push_back(pid);
  supervisor_.stop(pids, kStopTimeout);
}

void LocalFabric::start() {
  workspace_.write_files();
  const std::vector<std::string> nodes = workspace_.fabric().node_names();
  for (const std::string& node : nodes) start_node(node, false);
  for (const std::string& node : nodes) wait_until_ready(node);
  wait_for_routes();
}

void LocalFabric::restart(const std::string& node) {
  if (std::ranges::count(workspace_.fabric().node_names(), node) == 0) throw_no_node(node);
  // A node that was killed a moment ago may not be gone yet.
  if (is_running(node)) supervisor_.await({pids_.at(node)}, std::chrono::seconds(1));
  if (is_running(node))
    throw Error("{} is still running, as process {}; end that first", node, pids_.at(node));
  notice_deaths();
  start_node(node, true);
  wait_until_ready(node);
  wait_for_routes();
}

void LocalFabric::start_node(const std::string& node, bool is_restart) {
  const FabricDir& dir = workspace_.dir();
  const bool is_host = workspace_.fabric().find_host(node) != nullptr;
  Command command{{program_folder() / (is_host ? "weir-agent" : "weir-switch"), "--fabric",
                   dir.fabric_file(), "--node", node, "--dir", dir.path}};
  command.cpus = cpus_for(workspace_.fabric(), is_host);
  if (!capture_.empty() && node == workspace_.fabric().controller().name) {
    command.arguments.insert(command.arguments.end(), {"--capture", capture_});
    if (capture_ring_bytes_ > 0)
      command.arguments.push_back(fmt::format("--capture-ring={}", capture_ring_bytes_));
    if (is_restart) command.arguments.emplace_back("--append");
  }
  pids_[node] = supervisor_.start(command);
  write_file(dir.pid_file(node), fmt::format("{}\n", pids_[node]));
}

bool LocalFabric::is_running(const std::string& node) const {
  const auto pid = pids_.find(node);
  return pid != pids_.end() && !supervisor_.ended(pid->second);
}

bool LocalFabric::is_ready(const std::string& node) const {
  const auto status = node_status(workspace_.dir(), node, kAnswerTimeout);
  return status && std::ranges::all_of(status->at("ports"), [&](const Json& port) {
           return port["up"] == true || !is_running(port["peer"]);
         });
}

void LocalFabric::wait_until_ready(const std::string& node) {
  const Time deadline = monotonic_now() + kStartTimeout;
  while (!supervisor_.interruption() && !is_ready(node)) {
    if (const auto status = supervisor_.ended(pids_.at(node))) {
      pids_.erase(node);
      throw Error("{} {} while starting", node, describe_exit(*status));
    }
    if (monotonic_now() > deadline) {
      throw Error("the links of {} did not come up in {:g} s; WEIR_LOG=dpdk shows DPDK's log\n{}",
                  node, to_seconds(kStartTimeout),
                  format_status(fabric_status(workspace_.dir(), workspace_.fabric())));
    }
    supervisor_.wait_for_event(kPollInterval);
  }
}

bool LocalFabric::knows_routes(const std::string& node) const {
  const auto status = node_status(workspace_.dir(), node, kAnswerTimeout);
  const auto is_awaited = [&](const Json& port) {
    return !port.value("heard", true) && is_running(port["peer"]);
  };
  const auto should_be_up = [&](const Json& link) {
    return is_running(link["ends"][0]) && is_running(link["ends"][1]);
  };
  return status && std::ranges::none_of(status->at("ports"), is_awaited) &&
         std::ranges::none_of(status->at("links_down"), should_be_up);
}

// Waits until every node has heard that its links are up, so that the first job is planned on all
// of them. The timeout is short because a link may be set to drop every frame.
void LocalFabric::wait_for_routes() {
  const Time deadline = monotonic_now() + kRoutingTimeout;
  for (const auto& [node, pid] : pids_) {
    while (!supervisor_.interruption() && monotonic_now() < deadline && is_running(node) &&
           !knows_routes(node)) {
      supervisor_.wait_for_event(kPollInterval);
    }
  }
}

void LocalFabric::notice_deaths() {
  std::erase_if(pids_, [&](const auto& entry) {
    const auto status = supervisor_.ended(entry.second);
    if (status) say(fmt::format("node {} {}", entry.first, describe_exit(*status)));
    return status.has_value();
  });
}

}  // namespace weir
