#include "tools/bench/report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace weir {
namespace {

// All-reduce has no root.
constexpr int kNoRoot = -1;

double algbw(const BenchRow& row, const Timing& timing) {
  return static_cast<double>(row.bytes()) / timing.microseconds / 1e3;
}

double busbw(const BenchRow& row, const Timing& timing, int ranks) {
  return algbw(row, timing) * 2 * (ranks - 1) / ranks;
}

double average_busbw(std::span<const BenchRow> rows, int ranks) {
  double sum = 0;
  for (const BenchRow& row : rows) {
    sum += busbw(row, row.out_of_place, ranks) + busbw(row, row.in_place, ranks);
  }
  return sum / static_cast<double>(2 * rows.size());
}

std::string cells(const BenchRow& row, const Timing& timing, int ranks) {
  return fmt::format("{:>10.1f} {:>7.2f} {:>7.2f} {:>6}", timing.microseconds, algbw(row, timing),
                     busbw(row, timing, ranks),
                     timing.wrong ? fmt::to_string(*timing.wrong) : "N/A");
}

nlohmann::ordered_json timing_json(const BenchRow& row, const Timing& timing, int ranks) {
  return {{"time", timing.microseconds},
          {"algbw", algbw(row, timing)},
          {"busbw", busbw(row, timing, ranks)},
          {"wrong", timing.wrong ? nlohmann::ordered_json(*timing.wrong) : nullptr}};
}

}  // namespace

uint64_t total_wrong(std::span<const BenchRow> rows) {
  uint64_t wrong = 0;
  for (const BenchRow& row : rows) {
    wrong += row.out_of_place.wrong.value_or(0) + row.in_place.wrong.value_or(0);
  }
  return wrong;
}

std::string table_head(const BenchOptions& options, int ranks) {
  constexpr std::string_view kLine =
      "#{0:>11} {1:>12} {2:>8} {3:>6} {4:>5} "
      "{5:>10} {6:>7} {7:>7} {8:>6} {5:>10} {6:>7} {7:>7} {8:>6}\n";
  return fmt::format("# weir bench: {}, {} ranks, {} memory, {} warm-up and {} timed iterations\n",
                     options.collective, ranks, options.memory, options.warmups,
                     options.iterations) +
         fmt::format("#{:47}{:^34}{:^34}\n", "", "out-of-place", "in-place") +
         fmt::format(kLine, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
                     "#wrong") +
         fmt::format(kLine, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "");
}

std::string table_row(const BenchRow& row, int ranks) {
  return fmt::format("{:>12} {:>12} {:>8} {:>6} {:>5} {} {}\n", row.bytes(), row.count,
                     name_of(row.type), name_of(row.op), kNoRoot,
                     cells(row, row.out_of_place, ranks), cells(row, row.in_place, ranks));
}

std::string table_foot(std::span<const BenchRow> rows, int ranks) {
  const uint64_t wrong = total_wrong(rows);
  return fmt::format("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4g}\n", wrong,
                     wrong == 0 ? "OK" : "FAILED", average_busbw(rows, ranks));
}

std::string to_json(const BenchOptions& options, std::span<const BenchRow> rows, int ranks) {
  nlohmann::ordered_json json{{"version", 1},
                              {"collective", options.collective},
                              {"ranks", ranks},
                              {"memory", options.memory},
                              {"iterations", options.iterations},
                              {"wrong", total_wrong(rows)}};
  for (const BenchRow& row : rows) {
    json["results"].push_back({{"size", row.bytes()},
                               {"count", row.count},
                               {"type", name_of(row.type)},
                               {"redop", name_of(row.op)},
                               {"root", kNoRoot},
                               {"out_of_place", timing_json(row, row.out_of_place, ranks)},
                               {"in_place", timing_json(row, row.in_place, ranks)}});
  }
  return json.dump(2) + "\n";
}

}  // namespace weir
