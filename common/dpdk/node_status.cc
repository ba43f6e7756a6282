#include "common/dpdk/node_status.h"

#include "common/dpdk/device_status.h"

namespace weir {
namespace {

nlohmann::json by_reason(const DropCounts& counts) {
  nlohmann::json json;
  for (size_t reason = 0; reason < counts.size(); ++reason)
    json[std::string(kDropNames[reason])] = counts[reason];
  return json;
}

nlohmann::json ports_of(DpdkCrew& crew) {
  nlohmann::json ports = nlohmann::json::array();
  for (const Device& device : crew.devices().all()) {
    size_t queued_bytes = 0;
    for (size_t core = 0; core < crew.size(); ++core)
      queued_bytes +=
          crew.ports(static_cast<CoreId>(core)).queued_bytes(static_cast<PortId>(ports.size()));
    ports.push_back({{"peer", device.spec().peer},
                     {"device", device.spec().name},
                     {"up", device.is_up()},
                     {"queued_bytes", queued_bytes}});
    describe_device(ports.back(), device);
    if (!device.problem().empty()) ports.back()["error"] = device.problem();
  }
  return ports;
}

}  // namespace

nlohmann::json common_status(DpdkCrew& crew) {
  Counters counters;
  nlohmann::json cores;
  for (size_t core = 0; core < crew.size(); ++core) {
    const Counters& own = crew.ports(static_cast<CoreId>(core)).counters();
    counters += own;
    cores.push_back({{"rx_frames", own.rx_frames},
                     {"handed_over", own.handed_over},
                     {"chunks_sent", own.chunks_sent},
                     {"chunks_aggregated", own.chunks_aggregated},
                     {"busy_ns", own.busy_ns}});
  }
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
                        {"handed_over", counters.handed_over},
                        {"busy_ns", counters.busy_ns},
                        {"buffers_in_use", crew.devices().mbufs().in_use()},
                        {"cores", std::move(cores)},
                        {"ports", ports_of(crew)}};
  status["drops"] = by_reason(counters.drops);
  const Fates& fates = counters.received;
  status["received"] = {{"used", fates.used},
                        {"forwarded", fates.forwarded},
                        {"dropped", by_reason(fates.dropped)},
                        {"duplicated", fates.duplicated}};
  return status;
}

}  // namespace weir
