#include "tools/weir/bench/bench.h"

#include <fmt/format.h>

#include <vector>

#include "tools/weir/bench/cases.h"
#include "tools/weir/bench/report.h"
#include "tools/weir/bench/runner.h"

namespace weir {

int run_bench(const BenchOptions& options) {
  check_options(options);
  Runner runner(options);
  check_root(options, runner.ranks());
  const bool writes_json = runner.rank() == 0 && !options.json.empty();
  if (writes_json) open_for_writing(options.json, true);
  const auto show = [&](const std::string& text) {
    if (runner.rank() != 0) return;
    fmt::print("{}", text);
    static_cast<void>(std::fflush(stdout));
  };

  show(table_head(options, runner.ranks()));
  std::vector<BenchRow> rows;
  for_each_case(options, runner.ranks(), [&](const Case& test) {
    rows.push_back(runner.measure(test));
    show(table_row(rows.back()));
  });
  show(table_foot(rows));
  if (writes_json) write_file(options.json, to_json(options, rows, runner.ranks()));
  return total_wrong(rows) == 0 ? 0 : 1;
}

}  // namespace weir
