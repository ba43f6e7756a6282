// The options of `weir bench`, which follow nccl-tests.
#include "common/base/rank.h"
#include "common/base/units.h"
#include "tools/weir/bench/bench.h"
#include "tools/weir/subcommands.h"

namespace weir {
namespace {

double parse_tolerance(const std::string& text) {
  const double fraction = parse_probability(text);
  if (fraction == 1) throw Error("it must be below 1; write it like 0.02 or 2%");
  return fraction;
}

// Empty means each rank in turn, which nccl-tests spells as -1.
std::optional<unsigned> parse_root(const std::string& text) {
  if (text == "all" || text == "-1") return {};
  return whole_number(0U, kMaxRanks - 1)(text);
}

}  // namespace

Subcommand add_bench_command(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& bench = *app.add_subcommand("bench", "Be one rank of a benchmark, as in nccl-tests");
  const auto count = [](unsigned least) { return whole_number(least, 1'000'000'000U); };
  add_parsed(bench, "-b,--minbytes", "SIZE", options->min_bytes, parse_size,
             "First size; default 32M");
  add_parsed(bench, "-e,--maxbytes", "SIZE", options->max_bytes, parse_size,
             "Last size; default 32M");
  add_parsed(bench, "-i,--stepbytes", "SIZE", options->step_bytes, parse_size, "Step; default 1M");
  add_parsed(bench, "-f,--stepfactor", "N", options->step_factor, whole_number(1U, 1U << 20),
             "Multiply sizes by this instead");
  add_parsed(bench, "-n,--iters", "N", options->iterations, count(1),
             "Timed iterations; default 20");
  add_parsed(bench, "-w,--warmup_iters", "N", options->warmups, count(0),
             "Before those; default 5");
  add_parsed(bench, "-c,--check", "N", options->checks, count(0), "Checked iterations; default 1");
  add_parsed(bench, "-r,--root", "RANK", options->root, parse_root, "The root, or all; default 0");
  add_parsed(bench, "-J,--output_file", "FILE", options->json, as_text, "Also write JSON");
  bench.add_option("-d,--datatype", options->type, "A type, or all; default float32");
  bench.add_option("-o,--op", options->op, "An op, or all; default sum");
  add_parsed(bench, "--collective", "NAME", options->collective, parse_collective,
             collective_names() + "; default allreduce");
  bench.add_option("--memory", options->memory, "Default shared")
      ->check(CLI::IsMember({"shared", "ordinary"}));
  bench.add_flag("--reproducible", options->reproducible, "Add in rank order");
  add_parsed(bench, "--tolerance", "P", options->tolerance, parse_tolerance,
             "The share of each rank's chunks that may be lost, like 2%; default 0");
  add_parsed(bench, "--missing", "KIND", options->missing, one_of<Missing>(kMissingNames),
             "What stands in for those: rescale (default) or zero");
  bench.footer("Example:\n  weir run -n 4 -- weir bench -b 8 -e 128M -f 2");
  return {&bench, [=] { return run_bench(*options); }};
}

}  // namespace weir
