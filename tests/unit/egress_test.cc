#include "switch/datapath/egress.h"

#include <catch2/catch.hpp>
#include <map>

#include "tools/weir/sim/heap_buffers.h"

namespace weir {
namespace {

using Shares = std::map<Queue, uint64_t>;

struct Port {
  void add(Queue queue, size_t frames, size_t bytes) {
    for (; frames > 0; --frames) {
      egress.push(queue, {copy_to_packet(heap, std::vector<uint8_t>(bytes))});
    }
  }

  // The bytes that each queue sends, over the given number of frames.
  Shares serve(size_t frames, bool is_paused = false) {
    Shares shares;
    for (std::optional<Queue> queue; frames > 0 && (queue = egress.choose(is_paused)); --frames) {
      shares[*queue] += egress.pop(*queue).frame.size();
    }
    return shares;
  }

  sim::HeapBuffers heap{1500};
  Egress egress;
};

}  // namespace

TEST_CASE_METHOD(Port, "an egress sends control first, however much of it there is") {
  for (const Queue queue : {Queue::kLossless, Queue::kLossy, Queue::kOwnLossless})
    add(queue, 5, 100);
  add(Queue::kControl, 50, 1000);
  CHECK(egress.bytes() == 51'500);
  CHECK(serve(50) == Shares{{Queue::kControl, 50'000}});
  CHECK(egress.frames() == 15);
}

TEST_CASE_METHOD(Port, "an egress shares by bytes, and not by frames") {
  add(Queue::kLossless, 1000, 1500);
  add(Queue::kLossy, 1000, 100);
  add(Queue::kOwnLossless, 1000, 500);
  Shares shares = serve(950);
  CHECK(shares[Queue::kLossless] == Approx(shares[Queue::kLossy]).margin(1500));
  CHECK(shares[Queue::kOwnLossless] == Approx(shares[Queue::kLossy]).margin(1500));
}

TEST_CASE_METHOD(Port, "a paused egress sends control and lossy frames alone") {
  for (const Queue queue :
       {Queue::kControl, Queue::kLossless, Queue::kLossy, Queue::kOwnLossless, Queue::kOwnLossy}) {
    add(queue, 2, 100);
  }
  CHECK(serve(8, true) ==
        Shares{{Queue::kControl, 200}, {Queue::kLossy, 200}, {Queue::kOwnLossy, 200}});
  CHECK(serve(8) == Shares{{Queue::kLossless, 200}, {Queue::kOwnLossless, 200}});
  CHECK(egress.bytes() + egress.frames() + heap.in_use() == 0);
}

TEST_CASE_METHOD(Port, "a queue that was paused or empty has saved nothing up") {
  const bool was_paused = GENERATE(false, true);
  add(Queue::kLossy, 200, 1000);
  if (was_paused) add(Queue::kLossless, 100, 1000);
  serve(100, was_paused);
  if (!was_paused) add(Queue::kLossless, 100, 1000);
  CHECK(serve(20)[Queue::kLossless] == Approx(10'000).margin(1000));
}

}  // namespace weir
