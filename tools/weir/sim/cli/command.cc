#include "tools/weir/sim/cli/command.h"

#include <unistd.h>

#include <utility>

#include "common/os/clock.h"
#include "common/os/file_error.h"
#include "tools/weir/output/print.h"
#include "tools/weir/output/quantities.h"
#include "tools/weir/sim/cli/report.h"

namespace weir {
namespace {

constexpr Duration kTerminalInterval = std::chrono::milliseconds(200);
constexpr Duration kLogInterval = std::chrono::seconds(10);

// Shows a run's progress on stderr: one line that is redrawn on a terminal, or rare lines in a log.
class ProgressLine {
 public:
  ProgressLine(std::string_view title, uint64_t calls) : title_(title), calls_(calls) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void update(Duration simulated, uint64_t calls_completed) {
    const Time now = monotonic_now();
    if (now - shown_at_ < (is_terminal_ ? kTerminalInterval : kLogInterval)) return;
    shown_at_ = now;
    std::string line = fmt::format("{}: at {}", title_, format_time(simulated));
    if (calls_ > 0) line += fmt::format(", {}% of the collectives", 100 * calls_completed / calls_);
    if (!is_terminal_) return say(line);
    static_cast<void>(std::fputs(("\rweir: " + line + "\033[K").c_str(), stderr));
    is_showing_ = true;
  }

  void finish(Duration simulated) {
    erase();
    say(fmt::format("{}: simulated {} in {:.1f} s", title_, format_time(simulated),
                    to_seconds(monotonic_now() - began_)));
  }

 private:
  void erase() {
    if (std::exchange(is_showing_, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
  }

  std::string title_;
  uint64_t calls_;
  bool is_terminal_ = ::isatty(STDERR_FILENO) == 1;
  bool is_showing_ = false;
  Time began_ = monotonic_now();
  Time shown_at_ = began_;
};

sim::Run run_one(const sim::ScenarioFile& file) {
  uint64_t calls = 0;
  for (const sim::JobSpec& job : file.jobs) calls += job.iterations * job.rank_hosts.size();
  ProgressLine progress(sim::setting_of(file.fabric), calls);
  try {
    sim::Run run = sim::run_scenario(
        file, [&](Duration now, uint64_t completed) { progress.update(now, completed); });
    progress.finish(run.outcome.duration);
    return run;
  } catch (const Error& error) {
    throw Error("an invariant broke, which is a fault in Weir ({}, seed {}): {}",
                sim::setting_of(file.fabric), file.fabric.seed, error.what());
  }
}

// Opens the --html file before the simulation, so that a bad path does not waste a long run.
Descriptor open_page(const SimOptions& options) {
  if (options.html.empty()) return {};
  std::error_code is_missing;
  if (std::filesystem::equivalent(options.html, options.fabric.file, is_missing)) {
    throw Error("--html would overwrite the scenario, {}", options.fabric.file.string());
  }
  return open_for_writing(options.html);
}

}  // namespace

int run_simulator(const SimOptions& options) {
  const Path& path = options.fabric.file;
  sim::Report report{path.filename(), sim::parse_scenario(read_file(path), path)};
  Fabric& fabric = report.file.fabric;
  apply_options(options.fabric, fabric);
  std::vector<std::string> tenants;
  tenants.reserve(report.file.jobs.size());
  for (const sim::JobSpec& job : report.file.jobs) tenants.push_back(job.tenant);
  if (options.fabric.encrypts) name_throwaway_keys(fabric, tenants);
  const Descriptor page = open_page(options);

  std::vector<FlowControl> settings = options.flow_controls;
  if (settings.empty()) settings.push_back(fabric.flow_control);
  for (const FlowControl setting : settings) {
    fabric.flow_control = setting;
    report.runs.push_back(run_one(report.file));
  }
  output::print(options.as_json ? format_json(report) : format_text(report), "the results");
  if (!options.html.empty() && !write_all(page, format_html(report))) {
    throw_file_error("write", options.html);
  }
  return 0;
}

}  // namespace weir
