// The link-state database: a record for each end of every link, and the resulting topology.
//
// A record counts its end's changes between up and down, starting from up. So the larger count is
// the newer and its parity gives the state, and records may be reordered or repeated.
#pragma once

#include <map>

#include "common/fabric/topology.h"
#include "common/wire/hello.h"

namespace weir {

class LinkRecords {
 public:
  // `topology` has all its links up.
  explicit LinkRecords(Topology topology) : topology_(std::move(topology)) {}

  // A link is up while both of its ends are.
  const Topology& topology() const { return topology_; }

  // Returns whether the record was newer than the stored one.
  bool merge(LinkRecord record);

  // Resets the end to up, with no changes.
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
