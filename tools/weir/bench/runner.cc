#include "tools/weir/bench/runner.h"

#include <algorithm>
#include <cstring>

#include "common/os/clock.h"

namespace weir {
namespace {

// How long a faulty barrier is given to end early. A correct one passes however short this is.
constexpr uint64_t kBarrierWatchMs = 5;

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

}  // namespace

Runner::Runner(const BenchOptions& options)
    : options_(options), first_(allocate(options)), second_(allocate(options)) {
  weir_comm* comm = nullptr;
  require(weir_comm_create(nullptr, &comm));
  comm_.reset(comm);
}

BenchRow Runner::measure(const Case& test) {
  const auto timing = [&](Buffers buffers) {
    Timing result{time(test, buffers)};
    if (options_.checks > 0) verify(test, buffers, result);
    return result;
  };
  return {test, timing({first_.get(), second_.get()}), timing(in_place(test))};
}

// In place, the smaller buffer is this rank's block of the larger one.
Runner::Buffers Runner::in_place(const Case& test) const {
  uint8_t* const whole = first_.get();
  if (test.input_blocks() == test.output_blocks()) return {whole, whole};
  uint8_t* const own = whole + rank() * test.block_bytes();
  return test.input_blocks() == 1 ? Buffers{own, whole} : Buffers{whole, own};
}

void Runner::run(const Case& test, Buffers buffers, weir_losses* losses) {
  // Where Weir has no in-place form, copy the input first, as an application would have to.
  if (buffers.input == buffers.output && !traits_of(test.collective).works_in_place) {
    std::memcpy(second_.get(), buffers.input, test.bytes());
    buffers.input = second_.get();
  }
  weir_options chosen = WEIR_OPTIONS_INIT;
  chosen.flags = options_.reproducible ? WEIR_REPRODUCIBLE : 0;
  chosen.tolerance = options_.tolerance;
  chosen.missing = options_.missing == Missing::kZero ? WEIR_ZERO : WEIR_RESCALE;
  chosen.losses = losses;
  call_collective(comm_.get(), test, buffers.input, buffers.output, chosen);
}

double Runner::reduce_over_ranks(double value, weir_op op) {
  require(weir_allreduce(comm_.get(), &value, &value, 1, WEIR_FLOAT64, op, nullptr));
  return value;
}

// The sum over all ranks, but at least `count`, since the all-reduce is itself under test.
uint64_t Runner::total(uint64_t count) {
  return std::max(count,
                  static_cast<uint64_t>(reduce_over_ranks(static_cast<double>(count), WEIR_SUM)));
}

Pattern Runner::pattern(const Case& test, uint32_t block) const {
  return {test.type, test.op, test.ranks, round_, block, options_.missing};
}

void Runner::fill_input(const Case& test, uint8_t* input) {
  ++round_;
  const size_t bytes = test.block_bytes();
  for (uint32_t block = 0; block < test.input_blocks(); ++block) {
    pattern(test, block).fill({input + block * bytes, bytes}, rank());
  }
}

double Runner::time(const Case& test, Buffers buffers) {
  fill_input(test, buffers.input);
  for (unsigned i = 0; i < options_.warmups; ++i) run(test, buffers);
  reduce_over_ranks(0, WEIR_SUM);
  const Time start = monotonic_now();
  for (unsigned i = 0; i < options_.iterations; ++i) run(test, buffers);
  return reduce_over_ranks(to_seconds(monotonic_now() - start) * 1e6 / options_.iterations,
                           WEIR_AVG);
}

void Runner::verify(const Case& test, Buffers buffers, Timing& timing) {
  uint64_t wrong = 0;
  ChunkTally losses;
  for (unsigned i = 0; i < options_.checks; ++i) {
    wrong += test.collective == Collective::kBarrier ? check_barrier()
                                                     : check_data(test, buffers, losses);
  }
  timing.wrong = total(wrong);
  if (options_.tolerance > 0) timing.losses = {total(losses.forgiven), total(losses.chunks)};
}

uint64_t Runner::check_data(const Case& test, Buffers buffers, ChunkTally& losses) {
  fill_input(test, buffers.input);
  if (options_.tolerance == 0) {
    run(test, buffers);
    return check_output(test, buffers.output, {});
  }
  LossReport report(test);
  run(test, buffers, report.target());
  losses += report.tally();
  return report.elements_beyond(options_.tolerance) +
         check_output(test, buffers.output, report.gather(comm_.get()));
}

uint64_t Runner::check_output(const Case& test, const uint8_t* output,
                              std::span<const std::vector<weir_range>> left_out) const {
  if (!test.has_output(rank())) return 0;
  const size_t bytes = test.block_bytes();
  uint64_t wrong = 0;
  for (uint32_t block = 0; block < test.output_blocks(); ++block) {
    const Source source = test.source_of(rank(), block);
    const auto gaps = gaps_in(left_out, {source.block * test.count, test.count});
    wrong +=
        pattern(test, source.block).count_wrong({output + block * bytes, bytes}, source.rank, gaps);
  }
  return wrong;
}

// One rank enters the barrier only after a message from every other rank. Each of those checks,
// before it sends, that its own barrier has not ended. Returns 1 if it had.
uint64_t Runner::check_barrier() {
  const auto last = static_cast<uint32_t>(++round_ % ranks());
  uint8_t word = 0;
  if (rank() == last) {
    for (uint32_t peer = 0; peer < ranks(); ++peer) {
      if (peer == last) continue;
      require(weir_recv(comm_.get(), &word, 1, WEIR_UINT8, static_cast<int32_t>(peer), 0, nullptr));
    }
  }
  weir_request* request = nullptr;
  require(weir_ibarrier(comm_.get(), nullptr, &request));
  int ended_early = 0;
  if (rank() != last) {
    require(weir_test_for(request, kBarrierWatchMs, &ended_early));
    require(weir_send(comm_.get(), &word, 1, WEIR_UINT8, static_cast<int32_t>(last), 0, nullptr));
  }
  require(weir_wait(request));
  return ended_early != 0 ? 1 : 0;
}

}  // namespace weir
