#include "host/agent/regions.h"

namespace weir {
namespace {

constexpr size_t kMaxRegions = 4096;

}  // namespace

void Regions::map(RegionId id, const Descriptor& memory) {
  if (regions_.size() >= kMaxRegions) {
    throw Error("a communicator may use at most {} regions of shared memory", kMaxRegions);
  }
  regions_[id] = std::make_shared<Mapping>(memory);
}

bool Regions::knows(const Submission& submission) const {
  return submission.input.region == kStagingRegion || (regions_.contains(submission.input.region) &&
                                                       regions_.contains(submission.output.region));
}

HeldCollective Regions::resolve(const Submission& submission, Bytes staging) const {
  HeldCollective held{{.signature = {submission.count, submission.kind, submission.type,
                                     submission.op, submission.reproducible != 0},
                       .timeout = Duration(submission.timeout_ns)}};
  Collective& collective = held.collective;
  if (!collective.signature.is_valid() || submission.timeout_ns <= 0) {
    throw Error("a collective has an invalid type, op, count or timeout");
  }
  if (submission.input.region == kStagingRegion) {
    if (submission.input.offset % kMaxPayloadBytes != 0) throw Error("staging is misaligned");
    collective.staging = {staging.data(), staging.size(), submission.input.offset};
    return held;
  }
  held.input_region = region_holding(submission.input, collective.signature.bytes());
  held.output_region = region_holding(submission.output, collective.signature.bytes());
  collective.input = held.input_region->bytes().data() + submission.input.offset;
  collective.output = held.output_region->bytes().data() + submission.output.offset;
  return held;
}

std::shared_ptr<const Mapping> Regions::region_holding(Place place, uint64_t bytes) const {
  const auto region = regions_.find(place.region);
  const size_t size = region == regions_.end() ? 0 : region->second->bytes().size();
  if (size == 0 || place.offset > size || bytes > size - place.offset) {
    throw Error("a buffer lies outside the memory that was shared");
  }
  return region->second;
}

}  // namespace weir
