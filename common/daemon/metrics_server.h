// Serves a node's metrics over HTTP. Its threads read the status socket as any other program does,
// so no scraper can hold up the packet thread.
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
  // Its threads get the caller's CPUs and blocked signals. Throws an Error if it cannot listen.
  MetricsServer(ListenAddress address, const std::string& node, const Path& status_socket);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  std::shared_ptr<prometheus::Collectable> source_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace weir
