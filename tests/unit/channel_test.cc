// Both ends of the shared memory as two threads, so that ThreadSanitizer can watch them.
#include <catch2/catch.hpp>
#include <thread>

#include "common/base/random.h"
#include "common/os/clock.h"
#include "host/client/pipeline.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

// Stands in for the fabric: the result of every byte is that byte plus one.
void serve(AgentEnd agent, uint64_t collectives) {
  for (uint64_t completed = 0; completed < collectives;) {
    const auto submission = agent.take();
    if (!submission) {
      std::this_thread::yield();
      continue;
    }
    const uint64_t end = submission->input.offset + submission->count;
    for (uint64_t position = submission->input.offset; position < end;) {
      const uint64_t chunk_end = std::min(end, position + kMaxPayloadBytes);
      while (agent.staged() < chunk_end) std::this_thread::yield();
      for (; position < chunk_end; ++position) ++agent.staging()[position % kStagingBytes];
      agent.report(true, completed, position);
    }
    agent.report(true, ++completed, 0);
  }
}

}  // namespace

TEST_CASE("tensors of any size stream through the rings, and no wake-up is lost") {
  Random random(1);
  std::vector<std::vector<uint8_t>> inputs;
  for (const uint64_t size : {0UL, 1UL, kStagingBytes - 1, kStagingBytes, 3 * kStagingBytes + 5}) {
    inputs.emplace_back(size);
  }
  while (inputs.size() < 4 * kSubmissionSlots)
    inputs.emplace_back(random.below(3) * random.below(9000));
  for (auto& input : inputs)
    std::ranges::generate(input, [&] { return static_cast<uint8_t>(random.next()); });
  auto outputs = inputs;

  const auto shared = std::make_unique<ChannelLayout>();
  ClientEnd client(*shared);
  Pipeline pipeline(client);
  for (auto& tensor : outputs) pipeline.add({{.count = tensor.size()}, tensor, tensor});
  const std::jthread agent(serve, AgentEnd(*shared), inputs.size());
  while (!pipeline.is_empty()) {
    const uint32_t seen = client.events();
    if (pipeline.advance()) continue;
    const Time start = monotonic_now();
    client.sleep(seen, 60s);
    REQUIRE(monotonic_now() - start < 60s);
  }

  for (auto& input : inputs) std::ranges::for_each(input, [](uint8_t& byte) { ++byte; });
  CHECK((outputs == inputs));
}

TEST_CASE("a failure crosses with its cause and text") {
  const auto shared = std::make_unique<ChannelLayout>();
  const ClientEnd client(*shared);
  const std::jthread agent(
      [&] { AgentEnd(*shared).fail({Cause::kTimeout, 0, std::string(5000, 'x')}); });
  for (uint32_t seen = client.events(); !client.failure(); seen = client.events())
    client.sleep(seen, 60s);
  CHECK(client.failure() == Failure{Cause::kTimeout, 0, std::string(kMaxControlTextBytes, 'x')});
}

TEST_CASE("a sleeping agent is woken once") {
  const auto shared = std::make_unique<ChannelLayout>();
  ClientEnd client(*shared);
  CHECK_FALSE(client.must_wake_agent());
  AgentEnd(*shared).set_asleep(true);
  CHECK(client.must_wake_agent());
  CHECK_FALSE(client.must_wake_agent());
}

}  // namespace weir
