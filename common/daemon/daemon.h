// What weir-switch and weir-agent share: the command line, signals, ports and the status socket.
#pragma once

#include <functional>
#include <string>

#include "common/daemon/capture_control.h"
#include "common/daemon/metrics_server.h"
#include "common/dpdk/packet_loop.h"
#include "common/os/signals.h"
#include "common/transport/keyring.h"

namespace weir {

struct DaemonOptions {
  Path fabric_file;
  Fabric fabric;
  std::string node;
  FabricDir dir;
  Path capture;
  bool append_to_capture = false;
  uint64_t capture_ring_bytes = 0;
  std::optional<ListenAddress> metrics;
  Path report;
  bool lingers = false;
  std::vector<std::string> eal_arguments;
};

struct DaemonProgram {
  std::string name;
  std::string purpose;
  std::string example_node;
  std::function<void(const DaemonOptions&)> serve;
};

// Reads the command line and the fabric file, calls `serve`, and returns the exit status.
int run_daemon(const DaemonProgram& program, int argc, char** argv);

class Daemon {
 public:
  Daemon(const DaemonOptions& options, const Node& node, size_t buffers_for_core,
         const Secrets& secrets);

  DpdkWorkers& workers() { return workers_; }
  DpdkPorts& ports() { return workers_.ports(kMainCore); }
  Poller& poller() { return poller_; }

  // Until SIGINT or SIGTERM, or the end of a switch's input files. `describe` adds what only this
  // kind of node has to a snapshot of its status, while the other cores are halted.
  void run(NodeEngine& core, Service& service,
           const std::function<void(StatusSnapshot&)>& describe);

 private:
  Polling polling_;
  bool ends_with_input_;
  Descriptor report_;
  Signals signals_;
  Poller poller_;
  // Before the ports: holding it shows that no twin of this node owns their sockets.
  Listener status_listener_;
  // Before the ports too, which pin this thread.
  std::optional<MetricsServer> metrics_;
  DpdkWorkers workers_;
  CaptureControl capture_;
};

}  // namespace weir
