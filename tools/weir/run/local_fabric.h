// Runs a fabric's switches and agents as processes on this machine. The destructor stops them.
#pragma once

#include <map>
#include <string>

#include "tools/weir/run/supervisor.h"
#include "tools/weir/run/workspace.h"

namespace weir {

class LocalFabric {
 public:
  LocalFabric(Supervisor& supervisor, const Workspace& workspace, Path capture,
              uint64_t capture_ring_bytes);
  LocalFabric(const LocalFabric&) = delete;
  LocalFabric& operator=(const LocalFabric&) = delete;
  ~LocalFabric();

  // Both return once the links are up, or the launcher is interrupted.
  void start();
  void restart(const std::string& node);

  // Tells the user of each node that has died since the last call.
  void notice_deaths();

 private:
  void start_node(const std::string& node, bool is_restart);
  bool is_running(const std::string& node) const;
  bool is_ready(const std::string& node) const;
  void wait_until_ready(const std::string& node);
  bool knows_routes(const std::string& node) const;
  void wait_for_routes();

  Supervisor& supervisor_;
  const Workspace& workspace_;
  Path capture_;
  uint64_t capture_ring_bytes_;
  std::map<std::string, pid_t> pids_;
};

}  // namespace weir
