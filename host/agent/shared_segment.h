// A host's segment as a memfd, which the agent makes and hands to each of the job's ranks there.
#pragma once

#include "host/agent/regions.h"
#include "host/datapath/host_group.h"

namespace weir {

class SharedSegment final : public SegmentMemory {
 public:
  // It counts against the allowance of `payer`, the rank that starts first.
  SharedSegment(size_t bytes, Regions& payer)
      : memory_(create_shared_memory("weir-segment", bytes + sizeof(Bell))),
        mapping_(payer.map(memory_)) {}

  uint8_t* data() const override { return mapping_->bytes().data(); }
  int fd() const { return memory_.get(); }
  Bell& bell() const { return bell_of_segment(mapping_->bytes()); }

  // The regions of the ranks that are connected, for lending to the others.
  std::map<Rank, const Regions*> heaps;

  // Whoever lets go of a memfd last frees its pages, which takes long. So the descriptor goes
  // first, and the mapping leaves that work to another thread.
  ~SharedSegment() override { memory_ = {}; }

 private:
  Descriptor memory_;
  MappingRef mapping_;
};

}  // namespace weir
