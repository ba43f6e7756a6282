#include "tools/weir/sim/cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "common/os/clock.h"
#include "tools/weir/output/print.h"
#include "tools/weir/output/quantities.h"

namespace weir {
namespace {

constexpr Duration kTerminalInterval = std::chrono::milliseconds(200);
constexpr Duration kLogInterval = std::chrono::seconds(10);

}  // namespace

ProgressLine::ProgressLine(std::string_view title, uint64_t calls)
    : title_(title),
      calls_(calls),
      is_terminal_(::isatty(STDERR_FILENO) == 1),
      began_(monotonic_now()),
      shown_at_(began_) {}

void ProgressLine::update(Duration simulated, uint64_t calls_completed) {
  const Time now = monotonic_now();
  if (now - shown_at_ < (is_terminal_ ? kTerminalInterval : kLogInterval)) return;
  shown_at_ = now;
  std::string line = fmt::format("{}: at {}", title_, format_time(simulated));
  if (calls_ > 0) line += fmt::format(", {}% of the collectives", 100 * calls_completed / calls_);
  if (!is_terminal_) return say(line);
  static_cast<void>(std::fputs(("\rweir: " + line + "\033[K").c_str(), stderr));
  is_showing_ = true;
}

void ProgressLine::finish(Duration simulated) {
  erase();
  say(fmt::format("{}: simulated {} in {:.1f} s", title_, format_time(simulated),
                  to_seconds(monotonic_now() - began_)));
}

void ProgressLine::erase() {
  if (std::exchange(is_showing_, false)) static_cast<void>(std::fputs("\r\033[K", stderr));
}

}  // namespace weir
