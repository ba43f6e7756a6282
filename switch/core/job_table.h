// The switch's data plane: its pool, and the vertices that controllers have installed here. It
// grants its own slots, and keeps a vertex only while its lease is renewed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/aggregate/aggregator.h"
#include "common/controller/switches.h"
#include "common/fabric/fabric.h"
#include "common/pool/pool.h"

namespace weir {

class JobTable final : public DataPlane {
 public:
  JobTable(const Fabric& fabric, const Switch& self, Ports& ports);

  control::Installed obey(const Control& message) override;
  control::Installed state_of(Epoch epoch, uint16_t first_lane) const override;
  bool has_room(const std::string& tenant, unsigned lanes) const override {
    return pool_.has_room(tenant, lanes);
  }

  void receive(Message& message, Time now);
  Time transmit(Time now);

  const Pool& pool() const { return pool_; }

 private:
  struct Entry {
    Token job{};
    Plan plan;
    Vertex vertex;
    uint16_t children = 0;                               // once all have come
    std::vector<std::unique_ptr<SlotAccount>> accounts;  // until the aggregator takes them
    std::unique_ptr<Aggregator> aggregator;
    unsigned silent_heartbeats = 0;
    bool is_ready = false;
  };

  // By epoch and first lane.
  using Key = std::pair<Epoch, uint16_t>;

  control::Installed install(Token job, const control::Install& install);
  std::optional<control::Installed::State> admit(Token job, const control::Install& install);
  void renew(Entry& entry, const control::Lease& lease);
  template <class Test>
  void remove_if(Test test);
  Entry* find(const Header& header);
  void wake(Entry& entry);
  Time age_leases(Time now);

  Pool pool_;
  const Fabric& fabric_;
  Ports& ports_;
  std::map<Key, Entry> entries_;
  Entry* last_found_ = nullptr;
  // Only these are visited, so the cost of a packet does not grow with the number of jobs.
  std::vector<Entry*> ready_;
  uint32_t highest_epoch_seen_ = 0;
  Time deadline_ = kNever;
  Time next_ageing_{};
};

}  // namespace weir
