#include "common/daemon/metrics_server.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>

#include "common/daemon/metrics.h"
#include "common/os/unix_socket.h"

namespace weir {
namespace {

class StatusSource final : public prometheus::Collectable {
 public:
  StatusSource(std::string node, Path socket)
      : node_(std::move(node)), socket_(std::move(socket)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    try {
      return metrics_of(node_,
                        nlohmann::json::parse(read_from_socket(socket_, std::chrono::seconds(2))));
    } catch (const std::exception&) {
      return metrics_of(node_, {});
    }
  }

 private:
  std::string node_;
  Path socket_;
};

}  // namespace

MetricsServer::MetricsServer(ListenAddress address, const std::string& node,
                             const Path& status_socket)
    : source_(std::make_shared<StatusSource>(node, status_socket)) {
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", to_string(address), "num_threads", "2", "request_timeout_ms", "5000"});
  } catch (const std::runtime_error&) {
    throw Error(
        "cannot serve metrics on {}: the port is in use or reserved, or the address is not this "
        "machine's; choose another",
        to_string(address));
  }
  exposer_->RegisterCollectable(source_);
}

MetricsServer::~MetricsServer() = default;

}  // namespace weir
