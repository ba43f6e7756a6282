#include "common/dpdk/node_status.h"

namespace weir {
namespace {

nlohmann::json by_reason(const DropCounts& counts) {
  nlohmann::json json;
  for (size_t reason = 0; reason < counts.size(); ++reason)
    json[std::string(kDropNames[reason])] = counts[reason];
  return json;
}

}  // namespace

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
  status["drops"] = by_reason(counters.drops);
  const Fates& fates = counters.received;
  status["received"] = {{"used", fates.used},
                        {"forwarded", fates.forwarded},
                        {"dropped", by_reason(fates.dropped)},
                        {"duplicated", fates.duplicated}};
  for (const Port& port : ports.ports()) {
    const DeviceSpec& spec = port.device().spec();
    status["ports"].push_back({{"peer", spec.peer},
                               {"device", spec.name},
                               {"up", port.device().is_up()},
                               {"queued_bytes", port.queued_bytes()}});
    if (!port.device().problem().empty()) status["ports"].back()["error"] = port.device().problem();
  }
  return status;
}

}  // namespace weir
