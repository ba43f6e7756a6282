#include "common/dpdk/daemon.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "common/dpdk/node_status.h"
#include "common/fabric/fabric_file.h"
#include "common/os/file_error.h"
#include "common/pcap/capture_file.h"

namespace weir {
namespace {

constexpr size_t kStatusPieceBytes = 32 << 10;
// A reader that stalls may hold up the packet thread for this long, once.
constexpr Duration kStatusPatience = std::chrono::milliseconds(20);

Path prepare_status_socket(const DaemonOptions& options) {
  std::error_code error;
  std::filesystem::create_directories(options.dir.path, error);
  if (error) {
    throw Error("cannot make {}: {}; choose a folder with --dir or WEIR_DIR",
                options.dir.path.string(), error.message());
  }
  return options.dir.status_socket(options.node);
}

std::optional<MetricsServer> serve_metrics(const DaemonOptions& options, const Node& node) {
  const auto address = options.metrics ? options.metrics : node.metrics;
  if (!address) return {};
  return std::make_optional<MetricsServer>(*address, node.name,
                                           options.dir.status_socket(node.name));
}

Description description_of(const DaemonOptions& options, const Secrets& secrets) {
  Description description{
      .node = options.node, .fabric = format_fabric(options.fabric), .entropy = secrets.entropy};
  for (const auto& [tenant, key] : secrets.keys)
    description.key_ids[tenant] = key_of_tenant(key, tenant, options.fabric.suite).id();
  return description;
}

bool is_switch(const DaemonOptions& options) {
  return options.fabric.find_switch(options.node) != nullptr;
}

void send_in_pieces(const Socket& socket, std::string_view text) {
  while (!text.empty() && socket.send(text.substr(0, kStatusPieceBytes), kStatusPatience)) {
    text.remove_prefix(std::min(text.size(), kStatusPieceBytes));
  }
}

}  // namespace

Daemon::Daemon(const DaemonOptions& options, const Node& node, size_t buffers_for_core,
               const Secrets& secrets)
    : polling_(node.polling),
      ends_with_input_(is_switch(options) && !options.lingers),
      report_(options.report.empty() ? Descriptor() : open_for_writing(options.report)),
      signals_({SIGINT, SIGTERM, SIGPIPE}),
      status_listener_(prepare_status_socket(options)),
      metrics_(serve_metrics(options, node)),
      crew_({.devices = device_specs(options.fabric, node.name, options.dir),
             .mtu = options.fabric.mtu,
             .buffers_for_core = buffers_for_core,
             .cores = node.cores,
             .cpus = node.cpus,
             .eal_arguments = options.eal_arguments},
            poller_),
      capture_(options.dir.capture_socket(node.name), description_of(options, secrets), crew_,
               poller_) {
  if (options.capture.empty()) return;
  const int access = options.append_to_capture ? O_RDWR : O_WRONLY;
  Descriptor file(::open(options.capture.c_str(), access | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) throw_file_error("write", options.capture);
  claim_capture_file(file, options.append_to_capture);
  capture_.start({std::move(file), options.capture, options.capture_ring_bytes},
                 is_switch(options) && node.cores == 1);
}

void Daemon::run(NodeCore& core, Service& service,
                 const std::function<void(nlohmann::json&)>& describe) {
  Published<bool> stop;
  poller_.watch(signals_.fd(), [&] {
    while (const auto signal = signals_.take()) stop.set(stop.get() || signal != SIGPIPE);
  });
  const auto status_text = [&] {
    nlohmann::json status;
    {
      const Halt halt(&crew_);
      status = common_status(crew_);
      capture_.describe(status);
      describe(status);
    }
    // Names come off the wire, and need not be UTF-8.
    return status.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  poller_.watch(status_listener_.fd(), [&] {
    while (const auto reader = status_listener_.accept()) send_in_pieces(*reader, status_text());
  });
  const SideLoops others(crew_, core, polling_);
  PacketLoop(crew_, kFirstCore, core, service, polling_).run(stop, ends_with_input_);
  if (report_ && !write_all(report_, status_text() + "\n"))
    throw_system_error("cannot write the report");
}

}  // namespace weir
