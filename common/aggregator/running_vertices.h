// Dispatches frames to the aggregators on one core, and schedules them. That core owns this object.
#pragma once

#include <map>
#include <vector>

#include "common/aggregator/aggregator.h"
#include "common/aggregator/pool.h"
#include "common/base/published.h"

namespace weir {

using TenantEpoch = std::pair<TenantId, Epoch>;
// A vertex is identified by its epoch and its first lane.
using VertexKey = std::pair<TenantEpoch, uint16_t>;

class alignas(kCacheLineBytes) RunningVertices {
 public:
  RunningVertices(const Pool& pool, Ports& ports, bool is_agent)
      : pool_(pool), ports_(ports), is_agent_(is_agent) {}

  void start(VertexKey key, std::unique_ptr<Aggregator> aggregator);
  void stop(VertexKey key);
  void wake(VertexKey key) { wake(vertices_.at(key)); }

  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);

 private:
  struct Running {
    VertexKey key;
    uint16_t lanes = 0;
    size_t children = 0;
    std::unique_ptr<Aggregator> aggregator;
    Time deadline = kNever;
    bool is_ready = false;
  };

  Running* find(const Header& header);
  void wake(Running& vertex);
  void wake_expired(Time now);

  const Pool& pool_;
  Ports& ports_;
  bool is_agent_;
  std::map<VertexKey, Running> vertices_;
  Running* last_found_ = nullptr;
  // `transmit` visits only these, so the cost of a packet does not grow with the number of jobs.
  std::vector<Running*> ready_;
  Time deadline_ = kNever;
};

}  // namespace weir
