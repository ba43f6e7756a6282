// Serves a node's status over HTTP as the Prometheus metrics of docs/monitoring.md. Its threads
// read the status socket like any other client, so no scraper can hold up the main core.
#pragma once

#include <memory>

#include "common/fabric/listen_address.h"
#include "common/os/files.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace weir {

class MetricsServer {
 public:
  // The threads inherit the caller's CPU set and signal mask. Throws an Error if it cannot listen.
  MetricsServer(ListenAddress address, const std::string& node, const Path& status_socket);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> source_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace weir
