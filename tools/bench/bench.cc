#include "tools/bench/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "common/os/clock.h"
#include "host/client/weir.h"
#include "tools/bench/pattern.h"
#include "tools/bench/report.h"

namespace weir {
namespace {

void require(weir_status status) {
  if (status != WEIR_OK) throw Error("{}", weir_last_error());
}

// One of `names`, or "all". nccl-tests' own spellings of types work too.
template <class T>
std::vector<T> choose(std::string_view flag, std::string chosen,
                      std::span<const std::string_view> names) {
  const std::map<std::string, std::string> aliases{
      {"half", "float16"},  {"float", "float32"}, {"double", "float64"}, {"fp16", "float16"},
      {"bf16", "bfloat16"}, {"fp32", "float32"},  {"fp64", "float64"},   {"int", "int32"}};
  if (aliases.contains(chosen)) chosen = aliases.at(chosen);
  std::vector<T> values;
  for (size_t i = 0; i < names.size(); ++i) {
    if (chosen == "all" || chosen == names[i]) values.push_back(static_cast<T>(i));
  }
  if (values.empty()) {
    throw Error("{}: '{}' is unknown; use all, {}", flag, chosen, fmt::join(names, ", "));
  }
  return values;
}

std::vector<std::pair<DataType, Op>> reductions(const BenchOptions& options) {
  std::vector<std::pair<DataType, Op>> pairs;
  for (const DataType type : choose<DataType>("-d", options.type, kTypeNames)) {
    for (const Op op : choose<Op>("-o", options.op, kOpNames)) {
      if (is_supported(type, op)) pairs.emplace_back(type, op);
    }
  }
  if (pairs.empty())
    throw Error("the bitwise op '{}' needs an integer type; choose one with -d", options.op);
  return pairs;
}

uint64_t next_size(const BenchOptions& options, uint64_t bytes) {
  if (options.step_factor <= 1) return bytes + options.step_bytes;
  return std::max<uint64_t>(1, bytes * options.step_factor);
}

std::shared_ptr<uint8_t> allocate(const BenchOptions& options) {
  void* memory = nullptr;
  if (options.memory == "shared") {
    require(weir_alloc(options.max_bytes, &memory));
    return {static_cast<uint8_t*>(memory), weir_free};
  }
  memory = std::malloc(options.max_bytes + 1);
  if (memory == nullptr) throw Error("cannot allocate {} bytes", options.max_bytes);
  return {static_cast<uint8_t*>(memory), std::free};
}

class Bench {
 public:
  explicit Bench(const BenchOptions& options)
      : options_(options), input_(allocate(options)), output_(allocate(options)) {
    weir_comm* comm = nullptr;
    require(weir_comm_create(nullptr, &comm));
    comm_.reset(comm);
  }

  int rank() const { return weir_comm_rank(comm_.get()); }
  int ranks() const { return weir_comm_size(comm_.get()); }

  BenchRow measure(uint64_t bytes, DataType type, Op op) {
    BenchRow row{bytes / size_of(type), type, op};
    row.out_of_place = {time(row, output_.get()), verify(row, output_.get())};
    row.in_place = {time(row, input_.get()), verify(row, input_.get())};
    return row;
  }

 private:
  void reduce(const BenchRow& row, uint8_t* output) {
    weir_options options = WEIR_OPTIONS_INIT;
    options.flags = options_.reproducible ? WEIR_REPRODUCIBLE : 0;
    require(weir_allreduce(comm_.get(), input_.get(), output, row.count,
                           static_cast<weir_dtype>(row.type), static_cast<weir_op>(row.op),
                           &options));
  }

  double over_ranks(double value, weir_op op) {
    require(weir_allreduce(comm_.get(), &value, &value, 1, WEIR_FLOAT64, op, nullptr));
    return value;
  }

  Pattern fill_input(const BenchRow& row) {
    const Pattern pattern{row.type, row.op, static_cast<uint32_t>(ranks()), round_++};
    pattern.fill({input_.get(), row.bytes()}, static_cast<uint32_t>(rank()));
    return pattern;
  }

  double time(const BenchRow& row, uint8_t* output) {
    fill_input(row);
    for (unsigned i = 0; i < options_.warmups; ++i) reduce(row, output);
    over_ranks(0, WEIR_SUM);
    const Time start = monotonic_now();
    for (unsigned i = 0; i < options_.iterations; ++i) reduce(row, output);
    return over_ranks(to_seconds(monotonic_now() - start) * 1e6 / options_.iterations, WEIR_AVG);
  }

  std::optional<uint64_t> verify(const BenchRow& row, uint8_t* output) {
    if (options_.checks == 0) return {};
    uint64_t wrong = 0;
    for (unsigned i = 0; i < options_.checks; ++i) {
      const Pattern pattern = fill_input(row);
      reduce(row, output);
      wrong += pattern.count_wrong({output, row.bytes()});
    }
    // A rank's own count stands even if the sum that should carry it is itself wrong.
    return std::max(wrong, static_cast<uint64_t>(over_ranks(static_cast<double>(wrong), WEIR_SUM)));
  }

  const BenchOptions& options_;
  std::shared_ptr<uint8_t> input_;
  std::shared_ptr<uint8_t> output_;
  std::unique_ptr<weir_comm, weir_status (*)(weir_comm*)> comm_{nullptr, weir_comm_destroy};
  uint64_t round_ = 0;
};

}  // namespace

int run_bench(const BenchOptions& options) {
  if (options.min_bytes > options.max_bytes) {
    throw Error("-b ({} bytes) is above -e ({} bytes)", options.min_bytes, options.max_bytes);
  }
  if (options.step_factor <= 1 && options.step_bytes == 0) throw Error("-i must be above zero");
  const auto pairs = reductions(options);
  Bench bench(options);
  const bool writes_json = bench.rank() == 0 && !options.json.empty();
  if (writes_json) open_for_writing(options.json, true);
  const auto show = [&](const std::string& text) {
    if (bench.rank() != 0) return;
    fmt::print("{}", text);
    static_cast<void>(std::fflush(stdout));
  };

  show(table_head(options, bench.ranks()));
  std::vector<BenchRow> rows;
  for (const auto& [type, op] : pairs) {
    for (uint64_t size = options.min_bytes; size <= options.max_bytes;
         size = next_size(options, size)) {
      rows.push_back(bench.measure(size, type, op));
      show(table_row(rows.back(), bench.ranks()));
    }
  }
  show(table_foot(rows, bench.ranks()));
  if (writes_json) write_file(options.json, to_json(options, rows, bench.ranks()));
  return total_wrong(rows) == 0 ? 0 : 1;
}

}  // namespace weir
