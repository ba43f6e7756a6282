#include "host/agent/regions.h"

#include "common/os/disposer.h"
#include "common/os/numa.h"
#include "host/datapath/call.h"

namespace weir {
namespace {

// Unmapping more would hold up the packet thread for long.
constexpr size_t kLargeRegionBytes = size_t{1} << 20;

}  // namespace

Hold Regions::map(const Descriptor& memory) {
  const size_t size = size_of_shared_memory(memory);
  Charge charge = allowance_.take({.regions = 1, .bytes = size});
  auto fresh = std::make_unique<Mapping>(memory, size);
  share_numa_preference(fresh->bytes());
  return {fresh.release(), [charge = std::move(charge)](const Mapping* held) mutable {
            std::unique_ptr<const Mapping> mapping(held);
            if (mapping->bytes().size() >= kLargeRegionBytes)
              dispose_elsewhere(std::move(mapping), std::move(charge));
          }};
}

HeldCollective Regions::resolve(const Submission& submission, Bytes staging, Rank rank,
                                const Plan& plan) const {
  const Signature signature = submission.signature.read();
  if (!signature.is_valid() || signature.kind == CollectiveKind::kMessage ||
      signature.root >= plan.ranks || submission.timeout_ns <= 0) {
    throw Error("a collective has an invalid kind, type, op, count, root, tolerance or timeout");
  }
  HeldCollective held{{signature, Duration(submission.timeout_ns)}};
  if (submission.forgiven.region != kNoRegion) {
    held.collective.forgiven =
        hold(submission.forgiven, plan.chunk_layout(signature).bitmap_bytes(), held.bitmap_region);
  }
  if (submission.is_staged != 0) {
    if (submission.input.offset % kMaxPayloadBytes != 0) throw Error("staging is misaligned");
    held.collective.staging = {staging.data(), staging.size(), submission.input.offset};
  } else if (!signature.is_exchange()) {
    const BufferSizes sizes = buffer_sizes({signature}, rank, plan.ranks);
    held.collective.input = hold(submission.input, sizes.input, held.input_region);
    held.collective.output = hold(submission.output, sizes.output, held.output_region);
  }
  return held;
}

HeldTransfer Regions::resolve(const TransferSubmission& submission, uint16_t ranks) const {
  const Signature signature = submission.signature.read();
  if (!signature.is_valid() || signature.kind < CollectiveKind::kGather ||
      submission.peer >= ranks || submission.timeout_ns <= 0) {
    throw Error("a message has an invalid kind, type, count, peer or timeout");
  }
  HeldTransfer held{{.side = submission.is_send != 0 ? Side::kSend : Side::kReceive,
                     .peer = submission.peer,
                     .tag = submission.tag,
                     .signature = signature,
                     .is_streamed = submission.is_streamed != 0,
                     .after_collectives = submission.after_collectives,
                     .timeout = Duration(submission.timeout_ns)}};
  const uint64_t bytes = held.transfer.is_streamed ? kTransferRingBytes : signature.bytes();
  held.transfer.data = hold(submission.data, bytes, held.region);
  return held;
}

uint8_t* Regions::hold(Place place, uint64_t bytes, Hold& held) const {
  if (bytes == 0) return nullptr;
  const auto region = regions_.find(place.region);
  const size_t size = region == regions_.end() ? 0 : region->second->bytes().size();
  if (size == 0 || place.offset > size || bytes > size - place.offset) {
    throw Error("a buffer lies outside the memory that was shared");
  }
  held = region->second;
  return held->bytes().data() + place.offset;
}

}  // namespace weir
