// The `weir` command's arguments. It links no DPDK.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "common/base/name.h"
#include "common/base/rank.h"
#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/pcap/capture.h"
#include "common/wire/header.h"
#include "tools/bench/bench.h"
#include "tools/cli/debug_commands.h"
#include "tools/launcher/commands.h"
#include "tools/launcher/keys.h"
#include "tools/launcher/say.h"
#include "tools/plan_command/command.h"
#include "tools/sim_command/command.h"

namespace weir {
namespace {

constexpr const char* kFabricGroup = "Fabric options";

std::string as_name(const std::string& text) {
  if (!is_valid_name(text))
    throw Error("a name has 1 to {} bytes, and no control characters", kMaxNameBytes);
  return text;
}

template <class Choice>
Choice parse_choice(const std::string& text, std::span<const std::string_view> names) {
  const auto name = std::ranges::find(names, text);
  if (name != names.end()) return static_cast<Choice>(name - names.begin());
  if (names.size() == 2) throw Error("'{}' is neither {} nor {}", text, names[0], names[1]);
  throw Error("'{}' is not {} or {}", text, fmt::join(names.first(names.size() - 1), ", "),
              names.back());
}

Vdev parse_vdev(const std::string& text) { return parse_choice<Vdev>(text, kVdevNames); }
Pools parse_pools(const std::string& text) { return parse_choice<Pools>(text, kPoolsNames); }
Missing parse_missing(const std::string& text) {
  return parse_choice<Missing>(text, kMissingNames);
}

FlowControl parse_flow_control(const std::string& text) {
  return parse_choice<FlowControl>(text, kFlowControlNames);
}
Policy parse_policy(const std::string& text) { return parse_choice<Policy>(text, kPolicyNames); }
Stages parse_stages(const std::string& text) { return parse_choice<Stages>(text, kStagesNames); }

Cipher parse_cipher(const std::string& text) { return parse_choice<Cipher>(text, kCipherNames); }

double parse_tolerance(const std::string& text) {
  const double fraction = parse_probability(text);
  if (fraction == 1) throw Error("it must be below 1; write it like 0.02 or 2%");
  return fraction;
}

// nccl-tests spells every root in turn as -1.
std::optional<unsigned> parse_root(const std::string& text) {
  if (text == "all" || text == "-1") return {};
  return whole_number(0U, kMaxRanks - 1)(text);
}

std::vector<FlowControl> parse_flow_controls(const std::string& text) {
  using enum FlowControl;
  if (text == "all") return {kTolerant, kPfc, kLossy};
  if (std::ranges::count(kFlowControlNames, text) > 0) return {parse_flow_control(text)};
  throw Error("'{}' is not tolerant, pfc, lossy or all", text);
}

// Adds options to the fabric group, and remembers them.
struct FabricGroup {
  CLI::App& app;
  std::vector<CLI::Option*> added;

  void operator()(const char* flag, const char* type, auto& value, auto parse, const char* help) {
    added.push_back(add_parsed(app, flag, type, value, parse, help)->group(kFabricGroup));
  }
};

// Those that a plan depends on.
void add_plan_options(FabricGroup& add, FabricOptions& options) {
  add("--policy", "KIND", options.policy, parse_policy, "single, placed, tree or pooled (default)");
  add("--stages", "KIND", options.stages, parse_stages, "flat, staged, or auto (default): by size");
  add("--mtu", "N", options.mtu, whole_number(kMinMtu, kMaxMtu), "Default 9000");
  add("--cores", "N", options.cores, whole_number<uint16_t>(1, kMaxCores),
      "Packet cores of each node; default 1");
  add("--pool", "SIZE", options.pool_bytes, parse_pool_size, "Each switch's slots; default 8MiB");
  add("--pools", "KIND", options.pools, parse_pools, "shared (default) or static");
  add("--partitions", "N", options.partitions, whole_number<uint16_t>(1, UINT16_MAX),
      "Of a static pool; default one for each [[tenant]]");
  add("--rate", "RATE", options.bits_per_second, parse_rate, "Shape every link, like 1Gb/s");
}

// Those that a simulated fabric has too.
void add_model_options(FabricGroup& add, FabricOptions& options) {
  add_plan_options(add, options);
  add("--loss", "P", options.loss, parse_probability, "Per frame, on every link, both ways");
  add("--duplicate", "P", options.duplicate, parse_probability, "Likewise");
  add("--reorder", "P", options.reorder, parse_probability, "Likewise");
  add("--corrupt", "P", options.corrupt, parse_probability, "Likewise; flips one bit");
  add("--burst", "N", options.burst, parse_burst, "The mean length of a run of losses");
  add("--seed", "S", options.seed, whole_number<uint64_t>(0, INT64_MAX),
      "For all that is random, but keys");
  add.added.push_back(
      add.app
          .add_flag("--encrypt", options.encrypts, "With throwaway keys, if the fabric has none")
          ->group(kFabricGroup));
  add("--cipher", "KIND", options.cipher, parse_cipher, "aes-128-gcm (default) or aes-256-gcm");
}

// Returns the options that make sense only for a new fabric.
std::vector<CLI::Option*> add_fabric_options(CLI::App& app, FabricOptions& options) {
  FabricGroup add{app};
  add("--fabric", "FILE", options.file, as_text,
      "A fabric file, instead of one switch and N hosts");
  add("--vdev", "KIND", options.vdev, parse_vdev, "virtio (default) or memif");
  add("--flow-control", "KIND", options.flow_control, parse_flow_control,
      "tolerant (default), pfc or lossy");
  add_model_options(add, options);
  add("--capture", "FILE", options.capture, as_text, "The first switch's frames, as pcapng");
  CLI::Option* const capture = add.added.back();
  add("--capture-ring", "SIZE", options.capture_ring_bytes, parse_ring_size,
      "Keep only the latest, and save them when a job fails");
  add.added.back()->needs(capture);
  add("--metrics", "[IP:]PORT", options.metrics, parse_listen_address,
      "For Prometheus; each node takes the next port");
  return add.added;
}

std::vector<CLI::Option*> add_launch_options(CLI::App& app, LaunchOptions& options) {
  add_parsed(app, "-n", "N", options.ranks, whole_number(1U, kMaxRanks),
             "Ranks, and hosts of a default fabric; default 2, or the fabric's own");
  add_parsed(app, "--report", "FILE", options.report, as_text, "The status JSON at the end")
      ->group(kFabricGroup);
  return add_fabric_options(app, options.fabric);
}

CLI::App* add_run(CLI::App& app, LaunchOptions& options) {
  CLI::App& run = *app.add_subcommand("run", "Run a command once per rank, on a local fabric");
  CLI::Option* const dir =
      add_parsed(run, "--dir", "DIR", options.dir, as_text, "Use the fabric that is up there");
  for (CLI::Option* option : add_launch_options(run, options)) option->excludes(dir);
  add_parsed(run, "--tenant", "T", options.tenant, as_name, "The job's tenant");
  run.add_option("--aggregators", options.aggregators, "Where chunks are combined; default auto")
      ->check(CLI::IsMember({"auto", "switch", "sharded", "server"}));
  run.add_option("--hosts", options.hosts, "The hosts to fill, like h0,h1")
      ->delimiter(',')
      ->allow_extra_args(false);
  run.add_flag("--once", options.once, "Run the command once; it starts its own ranks");
  run.footer("The command follows --. Example:\n  weir run -n 4 -- weir bench -b 8 -e 128M -f 2");
  return &run;
}

CLI::App* add_up(CLI::App& app, LaunchOptions& options) {
  CLI::App& up = *app.add_subcommand("up", "Keep a local fabric up, until SIGINT or SIGTERM");
  add_parsed(up, "--dir", "DIR", options.dir, as_text, "The folder for its sockets")->required();
  CLI::Option* const restart =
      add_parsed(up, "--restart", "NODE", options.restart, as_text, "Start a dead node again");
  for (CLI::Option* option : add_launch_options(up, options)) option->excludes(restart);
  up.footer("Example:\n  weir up --dir /tmp/fabric -n 4 --loss 1%");
  return &up;
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& bench = *app.add_subcommand("bench", "Be one rank of a benchmark, as in nccl-tests");
  const auto count = [](unsigned least) { return whole_number(least, 1'000'000'000U); };
  add_parsed(bench, "-b,--minbytes", "SIZE", options.min_bytes, parse_size,
             "First size; default 32M");
  add_parsed(bench, "-e,--maxbytes", "SIZE", options.max_bytes, parse_size,
             "Last size; default 32M");
  add_parsed(bench, "-i,--stepbytes", "SIZE", options.step_bytes, parse_size, "Step; default 1M");
  add_parsed(bench, "-f,--stepfactor", "N", options.step_factor, whole_number(1U, 1U << 20),
             "Multiply sizes by this instead");
  add_parsed(bench, "-n,--iters", "N", options.iterations, count(1),
             "Timed iterations; default 20");
  add_parsed(bench, "-w,--warmup_iters", "N", options.warmups, count(0), "Before those; default 5");
  add_parsed(bench, "-c,--check", "N", options.checks, count(0), "Checked iterations; default 1");
  add_parsed(bench, "-r,--root", "RANK", options.root, parse_root, "The root, or all; default 0");
  add_parsed(bench, "-J,--output_file", "FILE", options.json, as_text, "Also write JSON");
  bench.add_option("-d,--datatype", options.type, "A type, or all; default float32");
  bench.add_option("-o,--op", options.op, "An op, or all; default sum");
  add_parsed(bench, "--collective", "NAME", options.collective, parse_collective,
             collective_names() + "; default allreduce");
  bench.add_option("--memory", options.memory, "Default shared")
      ->check(CLI::IsMember({"shared", "ordinary"}));
  bench.add_flag("--reproducible", options.reproducible, "Add in rank order");
  add_parsed(bench, "--tolerance", "P", options.tolerance, parse_tolerance,
             "The share of each rank's chunks that may be lost, like 2%; default 0");
  add_parsed(bench, "--missing", "KIND", options.missing, parse_missing,
             "What stands in for those: rescale (default) or zero");
  bench.footer("Example:\n  weir run -n 4 -- weir bench -b 8 -e 128M -f 2");
  return &bench;
}

CLI::App* add_sim(CLI::App& app, SimOptions& options) {
  CLI::App& sim = *app.add_subcommand("sim", "Run a scenario on a virtual clock");
  add_parsed(sim, "FILE", "", options.fabric.file, as_text,
             "A fabric file, with any jobs, flows and faults")
      ->required();
  sim.add_flag("--json", options.as_json, "For programs");
  add_parsed(sim, "--html", "FILE", options.html, as_text, "Also write a page of plots");
  FabricGroup add{sim};
  add("--flow-control", "KIND", options.flow_controls, parse_flow_controls,
      "tolerant, pfc, lossy, or all side by side");
  add_model_options(add, options.fabric);
  sim.footer("Example:\n  weir sim config/incast.toml --flow-control all");
  return &sim;
}

CLI::App* add_plan(CLI::App& app, PlanOptions& options) {
  CLI::App& plan = *app.add_subcommand("plan", "Show where a fabric would aggregate its jobs");
  add_parsed(plan, "FILE", "", options.fabric.file, as_text, "A fabric file, with any jobs")
      ->required();
  CLI::Option* const json = plan.add_flag("--json", options.as_json, "For programs");
  plan.add_flag("--dot", options.as_dot, "A drawing, for Graphviz")->excludes(json);
  FabricGroup add{plan};
  add_plan_options(add, options.fabric);
  plan.footer("Example:\n  weir plan config/128-hosts-scarce-4.toml --policy tree");
  return &plan;
}

CLI::App* add_keygen(CLI::App& app, Path& file) {
  CLI::App& keygen = *app.add_subcommand("keygen", "Make a new tenant key");
  add_parsed(keygen, "FILE", "", file, as_text, "A new file, for its owner alone; default stdout");
  keygen.footer("Example:\n  weir keygen vision.key");
  return &keygen;
}

int run_command_line(std::vector<std::string> arguments) {
  // All that follows -- is the user's command, and is never parsed.
  LaunchOptions launch;
  const auto separator = std::ranges::find(arguments, "--");
  if (separator != arguments.end()) launch.command.assign(separator + 1, arguments.end());
  arguments.erase(separator, arguments.end());

  BenchOptions bench_options;
  SimOptions sim_options;
  PlanOptions plan_options;
  Path key_file;
  CLI::App app("Weir sums gradients in the network.", "weir");
  app.set_version_flag("--version", WEIR_VERSION);
  app.require_subcommand(1);
  app.footer("Example:\n  weir run -n 4 -- python3 train.py");
  const CLI::App* const run = add_run(app, launch);
  const CLI::App* const up = add_up(app, launch);
  const CLI::App* const bench = add_bench(app, bench_options);
  const CLI::App* const sim = add_sim(app, sim_options);
  const CLI::App* const plan = add_plan(app, plan_options);
  const CLI::App* const keygen = add_keygen(app, key_file);
  const std::vector<Subcommand> others = add_debug_commands(app);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    if (run->parsed() == launch.command.empty()) {
      throw CLI::ValidationError(run->parsed() ? "The command is missing"
                                               : "Only `weir run` takes a command");
    }
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return 0;
    if (run->parsed() && launch.command.empty()) {
      say("`weir run` takes its options, then --, then a command, like: weir run -n 4 -- weir "
          "bench");
    }
    return 2;
  }
  if (run->parsed()) return run_job(launch);
  if (up->parsed()) return launch.restart.empty() ? keep_fabric_up(launch) : restart_node(launch);
  if (keygen->parsed()) return generate_key(key_file);
  if (plan->parsed()) return show_plan(plan_options);
  if (sim->parsed()) return run_simulator(sim_options);
  if (bench->parsed()) return run_bench(bench_options);
  return std::ranges::find_if(others, [](const Subcommand& other) { return other.app->parsed(); })
      ->run();
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  try {
    return weir::run_command_line({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    weir::say(error.what());
    return 1;
  }
}
