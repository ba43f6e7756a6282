// The baseline for benchmarks: the least that an aggregator could do, which is to check each ICRC
// and add. It has no transport, assumes a lossless link, and ignores VLANs. One core owns it.
//
// It uses Weir's CRC and sum kernels and, like Weir, accumulates in the first contribution's
// buffer.
#pragma once

#include <array>
#include <vector>

#include "common/base/fixed_queue.h"
#include "common/kernels/crc.h"
#include "common/kernels/reduce.h"
#include "common/wire/packet.h"
#include "common/wire/plan.h"
#include "tools/lab/load.h"

namespace weir::lab {

class alignas(64) BareSums {
 public:
  BareSums(const Load& load, const Plan& plan);

  // Ignores a frame that is damaged, or is no contribution of these ranks.
  void add(Packet frame);

  bool has_sum() const { return !finished_.empty(); }

  // Calls `send(head, body, tail)` with the oldest finished sum, once for each rank.
  void reply(const auto& send) {
    Sum sum = finished_.pop();
    std::array<uint8_t, kPlainHeadBytes> head;
    const CrcSuffix rest = make_reply(sum.frame, head.data());
    std::array<uint8_t, kPadBytes + kIcrcBytes> tail{};
    for (size_t rank = 0; rank < ranks_; ++rank) {
      store(&tail[kPadBytes], rest.after(address(head.data(), sum.job * ranks_ + rank)));
      send(ConstBytes(head), sum.frame, ConstBytes(tail));
    }
  }

 private:
  struct Sum {
    Packet frame;
    size_t job = 0;
    uint64_t key = 0;  // epoch and chunk
    size_t contributions = 0;
  };

  // Writes the head of a reply, narrows the frame to its payload, and returns that part's CRC.
  static CrcSuffix make_reply(Packet& frame, uint8_t* head);
  // Sets the member's QP in the head, and returns the head's CRC.
  static uint32_t address(uint8_t* head, size_t member);

  uint32_t ranks_;
  size_t jobs_;
  size_t lanes_;
  size_t window_;
  decltype(Kernels::combine) combine_ = kernels_for(DataType::kFloat32, Op::kSum).combine;
  std::vector<Sum> sums_;
  FixedQueue<Sum> finished_{64};
};

}  // namespace weir::lab
