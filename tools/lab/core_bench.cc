// core-bench: times an engine, fed from memory, against a bare loop. See docs/lab.md.
#include <nlohmann/json.hpp>

#include "common/fabric/fabric_file.h"
#include "common/os/cpus.h"
#include "common/os/files.h"
#include "tools/lab/agent_rig.h"
#include "tools/lab/command_line.h"
#include "tools/lab/cpu_clock.h"
#include "tools/lab/switch_rig.h"

namespace weir::lab {
namespace {

using Json = nlohmann::ordered_json;

struct Options {
  std::string node = "switch";
  std::vector<size_t> payloads{256, 1024, 4096, 8192};
  std::vector<uint16_t> ranks{4};
  std::vector<uint16_t> jobs{1};
  std::vector<unsigned> cores{1};
  std::string pool = format_size(kDefaultSwitchPoolBytes);
  unsigned rounds = 15;
  unsigned slice_ms = 20;
  std::string tensor = "4M";
  uint64_t packets = 0;
  Path json;
};

// The rigs' packet buffers, by size and core.
using BufferStacks = std::map<size_t, std::deque<BufferStack>>;

std::unique_ptr<Rig> make_rig(const Options& options, const Setting& setting,
                              BufferStacks& stacks) {
  const size_t bytes = std::max<size_t>(2048, std::bit_ceil(setting.load.payload_bytes) + 512);
  std::deque<BufferStack>& buffers = stacks[bytes];
  while (buffers.size() < setting.cores) buffers.emplace_back(bytes);
  if (options.node == "switch") return std::make_unique<SwitchRig>(setting, buffers);
  if (setting.cores > 1) throw Error("an agent is measured on one core");
  if (setting.load.joins) return std::make_unique<AgentRig>(setting, buffers.front());
  return std::make_unique<BareAgentRig>(setting, buffers.front());
}

// One rig, and the rates measured in its time slices.
class Series {
 public:
  Series(const Setting& setting, std::unique_ptr<Rig> rig)
      : setting_(setting), rig_(std::move(rig)) {}

  void run(Duration length, const std::vector<unsigned>& cpus) {
    const Slice slice = rig_->run(length, cpus);
    if (slice.packets > 0)
      rates_.insert(std::ranges::upper_bound(rates_, slice.packets_per_second),
                    slice.packets_per_second);
    packets_ += slice.packets;
    bare_frames_ += slice.bare_frames;
  }

  Json describe(double gigahertz) const {
    const uint64_t checked = rig_->sums_checked();
    if (rates_.empty() || checked == 0) throw Error("no sum was finished; try a longer --slice");
    const double rate = rates_[rates_.size() / 2];
    const double nanoseconds = setting_.cores * 1e9 / rate;
    return {{"gbps", rate * static_cast<double>(setting_.load.payload_bytes) * 8e-9},
            {"mpps", rate / 1e6},
            {"ns_per_packet", nanoseconds},
            {"cycles_per_packet", nanoseconds * gigahertz},
            {"bare_frames_per_packet",
             static_cast<double>(bare_frames_) / static_cast<double>(packets_)},
            {"sums_checked", checked}};
  }
  const Setting& setting() const { return setting_; }

 private:
  Setting setting_;
  std::unique_ptr<Rig> rig_;
  std::vector<double> rates_;  // sorted
  uint64_t packets_ = 0;
  uint64_t bare_frames_ = 0;
};

std::vector<Setting> settings_of(const Options& options) {
  std::vector<Setting> settings;
  for (const size_t payload : options.payloads) {
    for (const uint16_t ranks : options.ranks) {
      for (const uint16_t jobs : options.jobs) {
        // With `check_every` equal to the number of ranks, exactly one rank checks each sum.
        const Load load{payload, ranks, jobs, ranks};
        for (const unsigned cores : options.cores)
          settings.push_back({load, static_cast<uint8_t>(cores), parse_pool_size(options.pool),
                              std::max<size_t>(parse_size(options.tensor), payload)});
      }
    }
  }
  return settings;
}

Json measure(const Options& options) {
  const std::vector<unsigned> cpus = allowed_cpus();
  const unsigned cores = std::ranges::max(options.cores);
  if (cores > cpus.size())
    throw Error("--cores is {}, but this process may use only {} CPUs", cores, cpus.size());
  BufferStacks buffers;
  std::deque<Series> all;  // in pairs: the engine, and then the bare loop
  for (Setting setting : settings_of(options)) {
    all.emplace_back(setting, make_rig(options, setting, buffers));
    setting.load.joins = false;
    all.emplace_back(setting, make_rig(options, setting, buffers));
  }
  for (unsigned round = 0; round < options.rounds; ++round) {
    for (Series& series : all) series.run(std::chrono::milliseconds(options.slice_ms), cpus);
  }
  const double gigahertz = measure_gigahertz();
  Json rows;
  for (size_t index = 0; index < all.size(); index += 2) {
    const Setting& setting = all[index].setting();
    rows.push_back({{"payload", setting.load.payload_bytes},
                    {"ranks", setting.load.ranks},
                    {"jobs", setting.load.jobs},
                    {"cores", setting.cores},
                    {options.node, all[index].describe(gigahertz)},
                    {"bare", all[index + 1].describe(gigahertz)}});
  }
  return {{"gigahertz", gigahertz}, {"rounds", options.rounds}, {"results", rows}};
}

void print_table(const Json& report, const std::string& node) {
  fmt::print("A packet is a contribution. Medians of {} rounds, at {:.2f} GHz.\n",
             report["rounds"].get<int>(), report["gigahertz"].get<double>());
  fmt::print("{:26}{:^38}{:^30}\n", "", node + "'s engine", "bare loop");
  fmt::print(
      "payload ranks  jobs cores     Gb/s   Mpps     ns  cycles    acks"
      "     Gb/s   Mpps     ns  cycles   ratio\n");
  for (const Json& row : report["results"]) {
    const auto figures = [&](const std::string& side) {
      const auto at = [&](const char* name) { return row[side][name].get<double>(); };
      return fmt::format("{:9.1f}{:7.2f}{:7.0f}{:8.0f}", at("gbps"), at("mpps"),
                         at("ns_per_packet"), at("cycles_per_packet"));
    };
    fmt::print("{:7}{:6}{:6}{:6}{}{:8.2f}{}{:8.2f}\n", row["payload"].get<int>(),
               row["ranks"].get<int>(), row["jobs"].get<int>(), row["cores"].get<int>(),
               figures(node), row[node]["bare_frames_per_packet"].get<double>(), figures("bare"),
               row[node]["mpps"].get<double>() / row["bare"]["mpps"].get<double>());
  }
}

void count_packets(const Options& options) {
  BufferStacks buffers;
  for (const Setting& setting : settings_of(options))
    fmt::print("{} packets\n", make_rig(options, setting, buffers)->run_packets(options.packets));
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Times an engine, fed from memory, against a loop that only passes over the bytes.",
               "core-bench");
  app.footer(
      "Every combination of the lists is measured, in turns.\n\n"
      "Example:\n  core-bench --payload 4K --ranks 4,32,256");
  app.add_option("--node", options.node, "Whose engine")
      ->check(CLI::IsMember({"switch", "agent"}))
      ->capture_default_str();
  add_payloads(app, options.payloads, "Bytes in a chunk");
  add_list(app, "--ranks", options.ranks, "Ranks in each job")
      ->check(CLI::Range(2, +kMaxPlayedRanks));
  add_list(app, "--jobs", options.jobs, "Jobs at once")->check(CLI::Range(1, +kMaxJobs));
  add_list(app, "--cores", options.cores, "The switch's cores, each a pinned thread")
      ->check(CLI::Range(1, +kMaxCores));
  app.add_option("--pool", options.pool, "The switch's pool")
      ->type_name("SIZE")
      ->capture_default_str();
  app.add_option("--tensor", options.tensor, "What each of an agent's ranks sums")
      ->type_name("SIZE")
      ->capture_default_str();
  app.add_option("--packets", options.packets,
                 "Time nothing, but run so many packets for a profiler");
  add_number(app, "--rounds", options.rounds, 1, 100'000, "Turns that each takes");
  add_number(app, "--slice", options.slice_ms, 1, 60'000, "Milliseconds in a turn");
  app.add_option("--json", options.json, "Also write JSON")->type_name("FILE");
  return run_command(app, argc, argv, [&] {
    if (options.node == "agent" && app.count("--payload") == 0)
      std::erase(options.payloads, size_t{256});
    if (options.packets > 0) return count_packets(options);
    const Json report = measure(options);
    print_table(report, options.node);
    if (!options.json.empty()) write_file(options.json, report.dump(2) + "\n");
  });
}

}  // namespace
}  // namespace weir::lab

int main(int argc, char** argv) {
  return weir::lab::report_errors("core-bench", weir::lab::run, argc, argv);
}
