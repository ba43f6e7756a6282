#include "tools/weir/bench/report.h"

#include <fmt/format.h>

#include "tools/weir/output/json.h"

namespace weir {
namespace {

std::string_view type_name(const Case& test) {
  return test.collective == Collective::kBarrier ? "none" : name_of(test.type);
}

std::string_view op_name(const Case& test) {
  return traits_of(test.collective).reduces ? name_of(test.op) : "none";
}

int root_number(const Case& test) {
  return traits_of(test.collective).has_root ? static_cast<int>(test.root) : -1;
}

double algbw(const BenchRow& row, const Timing& timing) {
  return static_cast<double>(row.test.bytes()) / timing.microseconds / 1e3;
}

double busbw(const BenchRow& row, const Timing& timing) {
  return algbw(row, timing) * bus_factor(row.test.collective, row.test.ranks);
}

double average_busbw(std::span<const BenchRow> rows) {
  double sum = 0;
  for (const BenchRow& row : rows) {
    sum += busbw(row, row.out_of_place) + busbw(row, row.in_place);
  }
  return sum / static_cast<double>(2 * rows.size());
}

std::string cells(const BenchRow& row, const Timing& timing) {
  return fmt::format("{:>10.1f} {:>7.2f} {:>7.2f} {:>6}", timing.microseconds, algbw(row, timing),
                     busbw(row, timing), timing.wrong ? fmt::to_string(*timing.wrong) : "N/A");
}

output::Json timing_json(const BenchRow& row, const Timing& timing) {
  return {{"time", timing.microseconds},        {"algbw", algbw(row, timing)},
          {"busbw", busbw(row, timing)},        {"wrong", output::or_null(timing.wrong)},
          {"forgiven", timing.losses.forgiven}, {"chunks", timing.losses.chunks}};
}

std::string tolerance_line(const BenchOptions& options) {
  if (options.tolerance == 0) return {};
  return fmt::format("# tolerance {:g}%, missing: {}\n", 100 * options.tolerance,
                     kMissingNames[static_cast<size_t>(options.missing)]);
}

std::string forgiven_line(std::span<const BenchRow> rows) {
  ChunkTally losses;
  for (const BenchRow& row : rows) {
    losses += row.out_of_place.losses;
    losses += row.in_place.losses;
  }
  if (losses.chunks == 0) return {};
  return fmt::format(
      "# Forgiven when checked: {} of {} chunks ({:.2f}%)\n", losses.forgiven, losses.chunks,
      100 * static_cast<double>(losses.forgiven) / static_cast<double>(losses.chunks));
}

}  // namespace

uint64_t total_wrong(std::span<const BenchRow> rows) {
  uint64_t wrong = 0;
  for (const BenchRow& row : rows) {
    wrong += row.out_of_place.wrong.value_or(0) + row.in_place.wrong.value_or(0);
  }
  return wrong;
}

std::string table_head(const BenchOptions& options, uint32_t ranks) {
  constexpr std::string_view kLine =
      "#{0:>11} {1:>12} {2:>8} {3:>6} {4:>5} "
      "{5:>10} {6:>7} {7:>7} {8:>6} {5:>10} {6:>7} {7:>7} {8:>6}\n";
  return fmt::format("# weir bench: {}, {} ranks, {} memory, {} warm-up and {} timed iterations\n",
                     traits_of(options.collective).name, ranks, options.memory, options.warmups,
                     options.iterations) +
         tolerance_line(options) +
         fmt::format("#{:47}{:^34}{:^34}\n", "", "out-of-place", "in-place") +
         fmt::format(kLine, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
                     "#wrong") +
         fmt::format(kLine, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "");
}

std::string table_row(const BenchRow& row) {
  return fmt::format("{:>12} {:>12} {:>8} {:>6} {:>5} {} {}\n", row.test.bytes(), row.test.count,
                     type_name(row.test), op_name(row.test), root_number(row.test),
                     cells(row, row.out_of_place), cells(row, row.in_place));
}

std::string table_foot(std::span<const BenchRow> rows) {
  const uint64_t wrong = total_wrong(rows);
  return fmt::format("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4g}\n", wrong,
                     wrong == 0 ? "OK" : "FAILED", average_busbw(rows)) +
         forgiven_line(rows);
}

std::string to_json(const BenchOptions& options, std::span<const BenchRow> rows, uint32_t ranks) {
  output::Json json{{"version", 1},
                    {"collective", traits_of(options.collective).name},
                    {"ranks", ranks},
                    {"memory", options.memory},
                    {"iterations", options.iterations},
                    {"tolerance", options.tolerance},
                    {"missing", kMissingNames[static_cast<size_t>(options.missing)]},
                    {"wrong", total_wrong(rows)}};
  for (const BenchRow& row : rows) {
    json["results"].push_back({{"size", row.test.bytes()},
                               {"count", row.test.count},
                               {"type", type_name(row.test)},
                               {"redop", op_name(row.test)},
                               {"root", root_number(row.test)},
                               {"out_of_place", timing_json(row, row.out_of_place)},
                               {"in_place", timing_json(row, row.in_place)}});
  }
  return json.dump(2) + "\n";
}

}  // namespace weir
