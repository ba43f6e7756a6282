#include "common/dpdk/daemon.h"

#include <nlohmann/json.hpp>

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

nlohmann::json common_status(DpdkPorts& ports) {
  const Counters& counters = ports.counters();
  nlohmann::json status{{"pid", ::getpid()},
                        {"rx_frames", counters.rx_frames},
                        {"rx_bytes", counters.rx_bytes},
                        {"tx_frames", counters.tx_frames},
                        {"tx_bytes", counters.tx_bytes},
                        {"forwarded", counters.forwarded},
                        {"chunks_sent", counters.chunks_sent},
                        {"chunks_aggregated", counters.chunks_aggregated},
                        {"bytes_aggregated", counters.bytes_aggregated},
                        {"slots_in_use", counters.slots_in_use},
                        {"takebacks", counters.takebacks},
                        {"retransmits", counters.retransmits},
                        {"probes", counters.probes},
                        {"retransmitted_bytes", counters.retransmitted_bytes},
                        {"forgiven", counters.forgiven},
                        {"ecn_marked", counters.ecn_marked},
                        {"rate_cuts", counters.rate_cuts},
                        {"pauses_sent", counters.pauses_sent},
                        {"pauses_received", counters.pauses_received},
                        {"paused_ns", counters.paused_ns},
                        {"pause_watchdogs", counters.pause_watchdogs},
                        {"buffers_in_use", ports.buffers_in_use()},
                        {"ports", nlohmann::json::array()}};
  for (size_t reason = 0; reason < kDropNames.size(); ++reason) {
    status["drops"][std::string(kDropNames[reason])] = counters.drops[reason];
  }
  for (const Port& port : ports.ports()) {
    const DeviceSpec& spec = port.device().spec();
    status["ports"].push_back(
        {{"peer", spec.peer}, {"device", spec.name}, {"up", port.device().is_up()}});
    if (!port.device().problem().empty()) status["ports"].back()["error"] = port.device().problem();
  }
  return status;
}

void send_in_pieces(const Socket& socket, std::string_view text) {
  while (!text.empty() && socket.send(text.substr(0, kStatusPieceBytes), kStatusPatience)) {
    text.remove_prefix(std::min(text.size(), kStatusPieceBytes));
  }
}

}  // namespace

Daemon::Daemon(const DaemonOptions& options, const Node& node, size_t buffers_for_core)
    : polling_(node.polling),
      signals_({SIGINT, SIGTERM, SIGPIPE}),
      status_listener_(prepare_status_socket(options)),
      ports_({.devices = device_specs(options.fabric, node.name, options.dir),
              .mtu = options.fabric.mtu,
              .buffers_for_core = buffers_for_core,
              .cpu = node.cpu,
              .eal_arguments = options.eal_arguments,
              .capture = options.capture,
              .append_to_capture = options.append_to_capture},
             poller_) {}

void Daemon::run(Core& core, Service& service,
                 const std::function<void(nlohmann::json&)>& describe) {
  bool stop = false;
  poller_.watch(signals_.fd(), [&] {
    while (const auto signal = signals_.take()) stop = stop || signal != SIGPIPE;
  });
  poller_.watch(status_listener_.fd(), [&] {
    while (const auto reader = status_listener_.accept()) {
      nlohmann::json status = common_status(ports_);
      describe(status);
      // Names come off the wire, and need not be UTF-8.
      send_in_pieces(*reader,
                     status.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    }
  });
  PacketLoop(ports_, core, service, poller_, polling_).run(stop);
}

}  // namespace weir
