// Both ends of the shared memory as two threads, so that ThreadSanitizer can watch them.
#include <catch2/catch.hpp>
#include <thread>

#include "common/base/random.h"
#include "common/os/clock.h"
#include "host/client/p2p_queue.h"
#include "host/client/pipeline.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kPayloadBytes = 1024;

// Stands in for the fabric: the result of every byte is that byte plus one.
void serve(AgentEnd agent, uint64_t collectives) {
  for (uint64_t completed = 0; completed < collectives;) {
    agent.notify_client();
    const auto submission = agent.take();
    if (!submission) {
      std::this_thread::yield();
      continue;
    }
    const uint64_t end = submission->input.offset + submission->signature.count;
    for (uint64_t position = submission->input.offset; position < end;) {
      const uint64_t chunk_end = position + kPayloadBytes;
      while (agent.staged() < chunk_end) std::this_thread::yield();
      for (; position < chunk_end; ++position) ++agent.staging()[position % kMinStagingBytes];
      agent.report_progress(completed, position);
      agent.notify_client();
    }
    agent.report_progress(++completed, 0);
  }
  agent.notify_client();
}

// Carries each send to the receive that was posted after it. A ring's offset is its address.
void relay(AgentEnd agent, size_t messages) {
  const auto take = [&] {
    for (;; std::this_thread::yield()) {
      if (const auto taken = agent.take_transfer()) return *taken;
    }
  };
  const auto byte_of = [](const TransferSubmission& transfer, uint64_t offset) -> uint8_t& {
    return std::bit_cast<uint8_t*>(transfer.data.offset)[offset % kTransferRingBytes];
  };
  for (; messages > 0; --messages) {
    const auto [from, send] = take();
    const auto [to, receive] = take();
    for (uint64_t moved = 0; moved < send.signature.count; std::this_thread::yield()) {
      const uint64_t end = std::min({send.signature.count, moved + kMaxPayloadBytes,
                                     agent.allowed_bytes(from), agent.allowed_bytes(to)});
      for (; moved < end; ++moved) byte_of(receive, moved) = byte_of(send, moved);
      for (const TransferId id : {from, to}) agent.report_moved(id, moved);
      agent.notify_client();
    }
    for (const TransferId id : {to, from}) agent.report_finished(id);
    agent.notify_client();
  }
}

template <class Queue>
void work_until_empty(ClientEnd& client, Queue& queue) {
  while (!queue.is_empty()) {
    const Bell::Sleeper sleeper(client.bell());
    if (queue.advance()) continue;
    const Time start = monotonic_now();
    sleeper.sleep(60s);
    REQUIRE(monotonic_now() - start < 60s);
  }
}

}  // namespace

TEST_CASE("messages of any size stream through their own rings") {
  const auto shared = std::make_unique<ChannelLayout>();
  ClientEnd client(*shared);
  std::deque<std::vector<uint8_t>> rings;
  P2pQueue p2p_queue(client, [&] {
    uint8_t* const ring = rings.emplace_back(kTransferRingBytes).data();
    return SharedBytes{ring, {.offset = std::bit_cast<uint64_t>(ring)}};
  });
  const std::array sizes{0UL, 1UL, kTransferRingBytes, kTransferRingBytes + 1,
                         4 * kTransferRingBytes + 5};
  const std::jthread agent(relay, AgentEnd(*shared), sizes.size());
  Random random(2);
  for (const uint64_t size : sizes) {
    std::vector<uint8_t> sent(size);
    std::vector<uint8_t> received(size);
    std::ranges::generate(sent, [&] { return static_cast<uint8_t>(random.next()); });
    const auto left = std::make_shared<size_t>(2);
    p2p_queue.post(p2p_queue.prepare({Side::kSend, 0, 0, {size}, sent.data()}, {}), left, {});
    p2p_queue.post(p2p_queue.prepare({Side::kReceive, 0, 0, {size}, received.data()}, {}), left,
                   {});
    work_until_empty(client, p2p_queue);
    CHECK(*left == 0);
    CHECK((received == sent));
  }
}

TEST_CASE("tensors of any size stream through the rings, and no wake-up is lost") {
  Random random(1);
  std::vector<std::vector<uint8_t>> inputs;
  for (const uint64_t size :
       {0UL, 1UL, kMinStagingBytes - 1, kMinStagingBytes, 3 * kMinStagingBytes + 5}) {
    inputs.emplace_back(size);
  }
  while (inputs.size() < 4 * kSubmissionSlots)
    inputs.emplace_back(random.below(3) * random.below(9000));
  for (auto& input : inputs)
    std::ranges::generate(input, [&] { return static_cast<uint8_t>(random.next()); });
  auto outputs = inputs;

  const auto shared = std::make_unique<ChannelLayout>();
  ClientEnd client(*shared);
  Pipeline pipeline(client, 0, 1);
  for (auto& tensor : outputs) {
    const auto is_staged = static_cast<uint8_t>(!tensor.empty());
    pipeline.add(
        {{.signature = {tensor.size()}, .is_staged = is_staged}, tensor.data(), tensor.data()});
  }
  AgentEnd agent_end(*shared);
  agent_end.report_start({.payload_bytes = kPayloadBytes});
  const std::jthread agent(serve, agent_end, inputs.size());
  work_until_empty(client, pipeline);

  for (auto& input : inputs) std::ranges::for_each(input, [](uint8_t& byte) { ++byte; });
  CHECK((outputs == inputs));
}

TEST_CASE("a failure crosses with its cause and text") {
  const auto shared = std::make_unique<ChannelLayout>();
  const ClientEnd client(*shared);
  const std::jthread agent([&] {
    AgentEnd end(*shared);
    end.report_failure({Cause::kTimeout, 0, std::string(5000, 'x')});
    end.notify_client();
  });
  const Bell::Sleeper sleeper(client.bell());
  while (!client.failure()) sleeper.sleep(60s);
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
