#include <sys/ioctl.h>

#include <thread>

#include "common/os/clock.h"
#include "tools/weir/output/print.h"
#include "tools/weir/status/command.h"
#include "tools/weir/status/top.h"

namespace weir {
namespace {

constexpr int kLooksPerInterval = 10;
constexpr Duration kStatusTimeout = std::chrono::milliseconds(300);

// Only controllers know of jobs, so the looks in between spare the other nodes.
Json look_at_controllers(const FabricDir& dir, const Json& earlier) {
  Json status = earlier;
  for (Json& group : status) {
    for (const auto& [name, node] : group.items()) {
      if (!node.value("jobs", Json::array()).empty())
        node = node_status(dir, name, kStatusTimeout).value_or(Json::object());
    }
  }
  return status;
}

// From the top of the screen, and no further than its last line.
std::string for_screen(const std::string& text) {
  winsize size{};
  const int rows =
      ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row - 1 : INT_MAX;
  size_t end = 0;
  for (int row = 0; row < rows && end < text.size(); ++row) end = text.find('\n', end) + 1;
  return "\x1b[H\x1b[2J" + text.substr(0, end);
}

}  // namespace

int show_top(const TopOptions& options) {
  const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  Top top;
  Time start = monotonic_now();
  Json before = whole_status(options.dir, kStatusTimeout);
  for (unsigned shown = 0; shown < options.count.value_or(is_terminal ? UINT_MAX : 1); ++shown) {
    for (int look = 1; look <= kLooksPerInterval; ++look) {
      std::this_thread::sleep_for(start + options.interval * look / kLooksPerInterval -
                                  monotonic_now());
      if (look < kLooksPerInterval) top.note_waits(look_at_controllers(options.dir, before));
    }
    const Time end = monotonic_now();
    Json after = whole_status(options.dir, kStatusTimeout);
    top.note_waits(after);
    const std::string text = top.format(before, after, to_seconds(end - std::exchange(start, end)));
    const char* const gap = shown > 0 && !is_terminal ? "\n" : "";
    output::print(gap + (is_terminal ? for_screen(text) : text), "the status");
    before = std::move(after);
  }
  return 0;
}

}  // namespace weir
