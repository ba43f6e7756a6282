// A host's ranks, and their agent, as threads on one segment, so that ThreadSanitizer can watch.
#include <catch2/catch.hpp>
#include <thread>

#include "common/base/random.h"
#include "common/os/clock.h"
#include "host/call/call.h"
#include "host/datapath/host_group.h"
#include "host/stage/host_messenger.h"
#include "host/stage/host_stage.h"

namespace weir {
namespace {

constexpr Rank kHostRanks = 3;
using Tensor = std::vector<uint32_t>;

class LineMemory final : public SegmentMemory {
 public:
  explicit LineMemory(size_t bytes) : lines_(bytes / sizeof(Line) + 1) {}
  uint8_t* data() const override { return lines_.front().bytes.data(); }

 private:
  struct alignas(kCacheLineBytes) Line {
    std::array<uint8_t, kCacheLineBytes> bytes;
  };
  mutable std::vector<Line> lines_;
};

HostGroup make_group(bool has_uplink) {
  const HostSetup setup{{kHostRanks, 4096, kMinStagingBytes, true, has_uplink, true}, {0, 1, 2}};
  return {setup, std::make_unique<LineMemory>(HostSegment(setup, nullptr).bytes())};
}

uint32_t element_of(uint64_t seed, uint64_t rank, uint64_t index) {
  return static_cast<uint32_t>((seed + 1) * 7919 * (index + 1)) << rank;
}

// What element `index` of a rank's output must be.
uint32_t expected_of(const Signature& call, uint64_t seed, Rank rank, uint64_t index) {
  using enum CollectiveKind;
  const uint64_t own_block = rank * call.count;
  if (call.kind == kBroadcast) return element_of(seed, call.root, index);
  if (call.kind == kAllgather) return element_of(seed, index / call.count, index % call.count);
  if (call.kind == kAlltoall)
    return element_of(seed, index / call.count, own_block + index % call.count);
  uint32_t sum = 0;
  for (Rank other = 0; other < kHostRanks; ++other)
    sum += element_of(seed, other, index + (call.kind == kReduceScatter ? own_block : 0));
  return sum;
}

Signature random_call(Random& random) {
  using enum CollectiveKind;
  constexpr std::array kKinds{kAllreduce, kReduce,    kReduceScatter,
                              kBroadcast, kAllgather, kAlltoall};
  Signature call{.count = random.below(random.chance(0.5) ? 3000 : 200'000),
                 .kind = kKinds[random.below(kKinds.size())],
                 .type = DataType::kUint32};
  if (call.has_root()) call.root = static_cast<Rank>(random.below(kHostRanks));
  return call;
}

class ThreadRank final : public StageDriver {
 public:
  ThreadRank(const HostGroup& group, Rank rank)
      : rank_(rank),
        segment_(group.setup(), group.memory().data()),
        stage_(group.setup(), segment_, rank, *this),
        messenger_(group.setup(), segment_, rank, *this) {}

  uint8_t* borrow(Rank /*lender*/, RegionOffset location, uint64_t /*bytes*/) override {
    return std::bit_cast<uint8_t*>(location.offset);
  }
  bool has_left(Rank /*rank*/) const override { return false; }
  void raise(const Alarm& /*alarm*/) override { ++faults; }

  // Makes the same calls as the other ranks, and gives up as soon as `quits` says so.
  void run(uint64_t seed, uint64_t calls, const std::function<bool()>& quits) {
    Random script(seed);
    for (; finished < calls; ++finished) {
      if (!make_call(random_call(script), seed + finished, quits)) return;
    }
  }

  uint64_t finished = 0;
  uint64_t faults = 0;

 private:
  bool make_call(const Signature& signature, uint64_t seed, const std::function<bool()>& quits) {
    const BufferSizes sizes = buffer_sizes({signature}, rank_, kHostRanks);
    Tensor input(sizes.input / sizeof(uint32_t));
    Tensor output(sizes.output / sizeof(uint32_t));
    for (size_t index = 0; index < input.size(); ++index)
      input[index] = element_of(seed, rank_, index);
    post({signature, reinterpret_cast<uint8_t*>(input.data()),
          reinterpret_cast<uint8_t*>(output.data())},
         seed % 3 != 0 && derive_seed(seed, rank_) % 4 != 0);
    const bool has_finished = wait(quits);
    for (size_t index = 0; has_finished && index < output.size(); ++index)
      faults += output[index] != expected_of(signature, seed, rank_, index) ? 1U : 0U;
    // However the call has ended, the buffers are now this thread's alone.
    for (Tensor* const buffer : {&input, &output}) std::ranges::fill(*buffer, 0xdead);
    return has_finished;
  }

  void post(const Call& call, bool lends) {
    const auto place = [](const uint8_t* data) {
      return RegionOffset{.offset = std::bit_cast<uint64_t>(data)};
    };
    uint32_t id = 0;
    for (Transfer transfer : transfers_of(call, rank_, kHostRanks)) {
      transfer.after_collectives = finished + 1;
      transfer.timeout = Duration::max();
      messenger_.post(TransferId{id++}, transfer,
                      lends ? std::optional(place(transfer.data)) : std::nullopt, {});
    }
    stage_.post({call.signature, Duration::max(), call.input, call.output},
                lends ? std::optional(Loan{place(call.input), place(call.output)}) : std::nullopt);
  }

  bool wait(const std::function<bool()>& quits) {
    for (; !stage_.is_empty() || messenger_.has_duties(); std::this_thread::yield()) {
      stage_.advance({});
      messenger_.advance(stage_.finished(), {});
      if (!quits()) continue;
      segment_.close(rank_);
      while (segment_.is_anyone_borrowing()) std::this_thread::yield();
      return false;
    }
    return true;
  }

  Rank rank_;
  HostSegment segment_;
  HostStage stage_;
  HostMessenger messenger_;
};

// Stands in for a network with no other host, where a result is the host's own sum.
void serve_uplink(const std::stop_token& stop, HostGroup& group) {
  std::optional<OpenCollective> open;
  for (uint64_t completed = 0; !stop.stop_requested(); std::this_thread::yield()) {
    if (const auto next = open ? std::nullopt : group.take_agreed())
      open = {*next, {next->signature, kHostRanks, group.setup().payload_bytes}};
    if (!open) continue;
    const uint64_t start = open->staging.value().start;
    const uint64_t summed = std::max(group.summed(), start) - start;
    if (summed >= open->chunk_layout.chunks() * open->stride()) {
      open.reset();
      ++completed;
    }
    group.publish(completed, open ? &*open : nullptr, summed);
  }
}

// `quits` runs on each rank's own thread.
std::deque<ThreadRank> run_ranks(bool has_uplink, uint64_t seed, uint64_t calls,
                                 const std::function<bool(Rank)>& quits) {
  HostGroup group = make_group(has_uplink);
  std::deque<ThreadRank> ranks;
  for (Rank rank = 0; rank < kHostRanks; ++rank) ranks.emplace_back(group, rank);
  std::jthread agent;
  if (has_uplink) agent = std::jthread(serve_uplink, std::ref(group));
  std::vector<std::jthread> threads;
  threads.reserve(kHostRanks);
  for (Rank rank = 0; rank < kHostRanks; ++rank)
    threads.emplace_back([&, rank] { ranks[rank].run(seed, calls, [&] { return quits(rank); }); });
  threads.clear();
  return ranks;
}

TEST_CASE("a host's ranks finish every collective, in any mix of lent and staged buffers") {
  constexpr uint64_t kHostCalls = 80;
  const Time limit = monotonic_now() + std::chrono::minutes(2);
  const auto is_hung = [&](Rank /*rank*/) { return monotonic_now() > limit; };
  for (const ThreadRank& rank : run_ranks(GENERATE(false, true), 1, kHostCalls, is_hung)) {
    CHECK(rank.finished == kHostCalls);
    CHECK(rank.faults == 0);
  }
}

TEST_CASE("a rank that finds garbage in the segment neither spins nor leaves its own buffers") {
  const HostGroup group = make_group(false);
  const Bytes memory(group.memory().data(), HostSegment(group.setup(), nullptr).bytes());
  HostSetup setup = group.setup();
  setup.may_lend = false;
  const HostSegment segment(setup, memory.data());
  Random random(GENERATE(1U, 2U));
  const uint8_t most = GENERATE(uint8_t{2}, uint8_t{255});
  for (size_t at = 0; at < memory.size(); at += most == 2 ? 8 : 1)
    memory[at] = static_cast<uint8_t>(random.below(most + 1U));
  ThreadRank driver(group, 0);
  HostMessenger messenger(setup, segment, 0, driver);
  std::array<std::vector<uint8_t>, 2> buffers{std::vector<uint8_t>(5),
                                              std::vector<uint8_t>(99'999)};
  for (const Side side : {Side::kReceive, Side::kSend}) {
    std::vector<uint8_t>& data = buffers[side == Side::kSend ? 1 : 0];
    messenger.post(TransferId{static_cast<uint32_t>(side)},
                   {side,
                    1,
                    0,
                    {data.size(), CollectiveKind::kMessage},
                    data.data(),
                    false,
                    0,
                    Duration::max()},
                   {}, {});
  }
  unsigned turns = 0;
  while (turns < 100 && messenger.advance(0, {})) ++turns;
  CHECK(turns < 100);
}

TEST_CASE("a rank that quits in mid-call may reuse its buffers, and nobody gets a wrong sum") {
  const uint64_t seed = GENERATE(range(0U, 24U));
  Random random(seed);
  const auto quitter = static_cast<Rank>(random.below(kHostRanks));
  uint64_t turns_left = 1 + random.below(30);
  // The others go on for a while, as they do until their agent tells them.
  std::atomic<int> others_turns_left = INT_MAX;
  const auto quits = [&](Rank rank) {
    if (rank != quitter) return others_turns_left != INT_MAX && others_turns_left.fetch_sub(1) <= 1;
    if (--turns_left == 0) others_turns_left = 200;
    return turns_left == 0;
  };
  for (const ThreadRank& rank : run_ranks(seed % 3 == 0, seed, UINT64_MAX, quits))
    CHECK(rank.faults == 0);
}

}  // namespace
}  // namespace weir
