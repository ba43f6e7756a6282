// weir-load: plays many ranks from one port against a switch. See docs/lab.md.
#include <nlohmann/json.hpp>
#include <random>

#include "tools/lab/cpu_clock.h"
#include "tools/lab/node_options.h"
#include "tools/lab/sweep.h"

namespace weir::lab {
namespace {

using Json = nlohmann::ordered_json;

struct Options {
  DaemonOptions node;
  Load load;
  std::vector<size_t> payloads;
  std::string length = "2s";
  std::string link_rate;
  Path json;
};

std::vector<Load> loads_of(const Options& options) {
  const size_t largest = payload_bytes_for(options.node.fabric.mtu);
  std::vector<size_t> payloads = options.payloads;
  for (size_t bytes = 256; options.payloads.empty() && bytes <= largest; bytes *= 2)
    payloads.push_back(bytes);
  std::vector<Load> loads;
  for (const size_t bytes : payloads) {
    if (bytes > largest) {
      throw Error("an MTU of {} carries payloads of at most {} bytes; raise `mtu` for {}",
                  options.node.fabric.mtu, largest, bytes);
    }
    loads.emplace_back(options.load).payload_bytes = bytes;
  }
  return loads;
}

double link_gigabits(const Options& options) {
  const Fabric& fabric = options.node.fabric;
  const LinkModel& model = fabric.links[fabric.attachments(options.node.node).at(0).link].model;
  const uint64_t rate = options.link_rate.empty() ? with_defaults(model).bits_per_second
                                                  : parse_rate(options.link_rate);
  return static_cast<double>(rate) / 1e9;
}

Json describe(const Load& load, const Reading& delta, double link_gbps, double gigahertz) {
  const auto per = [](uint64_t amount, uint64_t count) {
    return static_cast<double>(amount) / static_cast<double>(count);
  };
  const double mpps = 1e3 * per(delta.tally.results, static_cast<uint64_t>(delta.time.count()));
  const double most_mpps =
      link_gbps * 1e3 / 8 / static_cast<double>(frame_bytes_of(load.payload_bytes) + kFramingBytes);
  const double gbps_per_mpps = static_cast<double>(load.payload_bytes) * 8e-3;
  return {
      {"payload", load.payload_bytes},
      {"gbps", mpps * gbps_per_mpps},
      {"mpps", mpps},
      {"ceiling_gbps", most_mpps * gbps_per_mpps},
      {"ceiling_mpps", most_mpps},
      {"switch_cycles", delta.switch_results == 0
                            ? Json()
                            : Json(gigahertz * per(delta.switch_busy_ns, delta.switch_results))},
      {"own_cycles", gigahertz * per(delta.own_busy_ns, delta.tally.results)},
      {"resent", delta.retransmits},
      {"sums_checked", delta.tally.checked}};
}

void print_row(const Json& row) {
  const auto at = [&](const char* name) { return row[name].get<double>(); };
  fmt::print("{:7}{:8.2f}{:8.3f}{:10.2f}{:8.3f}{:7.1f}%{:>10}{:8.0f}{:9}{:8}\n", at("payload"),
             at("gbps"), at("mpps"), at("ceiling_gbps"), at("ceiling_mpps"),
             100 * at("mpps") / at("ceiling_mpps"),
             row["switch_cycles"].is_null() ? "-" : fmt::format("{:.0f}", at("switch_cycles")),
             at("own_cycles"), at("sums_checked"), at("resent"));
  std::fflush(stdout);
}

void play(Options& options) {
  read_fabric(options.node);
  const Fabric& fabric = options.node.fabric;
  const Host* const self = fabric.find_host(options.node.node);
  if (self == nullptr)
    throw Error("{} has no [[host]] named '{}'", options.node.fabric_file.string(),
                options.node.node);
  check_playable(fabric, *self);
  const std::vector<Load> loads = loads_of(options);
  const Duration length = parse_duration(options.length);
  const double link_gbps = link_gigabits(options);

  Daemon daemon(options.node, *self, 4 * TestPayloads::kVariants * self->cores, {});
  Players players(fabric, *self, std::random_device()(), daemon.workers());
  const double gigahertz = measure_gigahertz();
  Json rows = Json::array();
  const auto report = [&](const Load& load, const Reading& delta) {
    if (rows.empty()) {
      fmt::print("{:15}{:10}{:^24}{:^20}\n", "", "", fmt::format("{:g} Gb/s allows", link_gbps),
                 "cycles per packet");
      fmt::print(
          "payload    Gb/s    Mpps      Gb/s    Mpps   share    switch     own  checked  resent\n");
    }
    print_row(rows.emplace_back(describe(load, delta, link_gbps, gigahertz)));
  };
  Sweep sweep(options.node, daemon.workers(), players, loads, length, report);
  daemon.run(players, sweep, [](StatusSnapshot& /*snapshot*/) {});
  if (!sweep.is_finished()) throw Error("it was stopped before the sweep's end");
  if (options.json.empty()) return;
  write_file(options.json, Json{{"gigahertz", gigahertz}, {"results", rows}}.dump(2) + "\n");
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Plays many ranks from one port against a switch, at each of some payload sizes.",
               "weir-load");
  app.footer(
      "Example:\n"
      "  weir-switch --fabric tools/lab/lab.toml --node s0 --dir /tmp/lab &\n"
      "  weir-load --fabric tools/lab/lab.toml --node h0 --dir /tmp/lab --ranks 8");
  add_node_options(app, options.node, options.load);
  add_payloads(app, options.payloads, "Bytes in a chunk (default: from 256 to the most that fit)");
  app.add_option("--time", options.length, "For each size")
      ->type_name("TIME")
      ->capture_default_str();
  app.add_option("--link-rate", options.link_rate,
                 "For the ceiling (default: the link's `rate`, or 100Gb/s)")
      ->type_name("RATE");
  add_number(app, "--check-every", options.load.check_every, 1, 10'000,
             "Check one result in this many");
  app.add_flag("!--no-join", options.load.joins,
               "For a bare-switch or a forwarder: no controller, credit or resending");
  app.add_option("--json", options.json, "Also write JSON")->type_name("FILE");
  app.add_option("--report", options.node.report, "Write this node's status JSON at the end")
      ->type_name("FILE");
  return run_command(app, argc, argv, [&] { play(options); });
}

}  // namespace
}  // namespace weir::lab

int main(int argc, char** argv) {
  return weir::lab::report_errors("weir-load", weir::lab::run, argc, argv);
}
