// What a node knows of every link's two ends, and the topology that follows from it.
//
// An end's record counts its changes between up and down, starting from up. So the larger count is
// the later news and also tells the state, and records may arrive in any order, any number of
// times.
#pragma once

#include <map>

#include "common/fabric/topology.h"
#include "common/wire/hello.h"

namespace weir {

class LinkRecords {
 public:
  // All of its links are up.
  explicit LinkRecords(Topology topology) : topology_(std::move(topology)) {}

  // A link is up while both of its ends are.
  const Topology& topology() const { return topology_; }

  // Returns whether it was news.
  bool merge(LinkRecord record);

  // Takes the end as never having changed.
  void forget(uint32_t end);
  LinkRecord record_of(uint32_t end) const;
  bool is_up(uint32_t end) const { return record_of(end).changes % 2 == 0; }

  // The counts that are not zero, by end.
  const std::map<uint32_t, uint32_t>& changes() const { return changes_; }

  // Equal between nodes that hold the same records.
  uint64_t digest() const { return digest_; }

 private:
  void set(LinkRecord record);

  Topology topology_;
  std::map<uint32_t, uint32_t> changes_;
  uint64_t digest_ = 0;
};

}  // namespace weir
