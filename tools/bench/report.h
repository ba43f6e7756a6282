// The benchmark's table and JSON.
#pragma once

#include <optional>
#include <span>

#include "common/reduce/types.h"
#include "tools/bench/bench.h"

namespace weir {

struct Timing {
  double microseconds = 0;
  std::optional<uint64_t> wrong;  // none if not checked
};

struct BenchRow {
  uint64_t count = 0;
  DataType type{};
  Op op{};
  Timing out_of_place;
  Timing in_place;

  uint64_t bytes() const { return count * size_of(type); }
};

uint64_t total_wrong(std::span<const BenchRow> rows);

std::string table_head(const BenchOptions& options, int ranks);
std::string table_row(const BenchRow& row, int ranks);
std::string table_foot(std::span<const BenchRow> rows, int ranks);
std::string to_json(const BenchOptions& options, std::span<const BenchRow> rows, int ranks);

}  // namespace weir
