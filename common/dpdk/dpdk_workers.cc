#include "common/dpdk/dpdk_workers.h"

#include <rte_lcore.h>

#include "common/base/check.h"
#include "common/os/cpus.h"

namespace weir {
namespace {

std::vector<Poller*> all_of(Poller& first, std::deque<Poller>& others) {
  std::vector<Poller*> pollers{&first};
  for (Poller& poller : others) pollers.push_back(&poller);
  return pollers;
}

}  // namespace

DpdkWorkers::DpdkWorkers(const PortsOptions& options, Poller& poller)
    : side_pollers_(options.cores - 1),
      pollers_(all_of(poller, side_pollers_)),
      locks_(options.cores),
      devices_(options, pollers_),
      exchange_(pollers_) {
  while (ports_.size() < options.cores)
    ports_.emplace_back(static_cast<CoreId>(ports_.size()), devices_, exchange_, tap_);
}

// Only a thread that DPDK knows has caches of buffers.
void DpdkWorkers::enter(CoreId core) const {
  run_on(devices_.eal().cpus_of_core(index_of(core)));
  check(rte_thread_register() == 0, "DPDK takes another thread");
}

Time DpdkWorkers::maintain(Time now) {
  const WorkerBarrier halt(this);
  if (tap_) tap_.capture()->flush();
  const size_t links_up = devices_.links_up();
  const Time next = devices_.maintain(now);
  // A core that fell asleep before has not asked the new link for interrupts.
  for (size_t core = 1; core < size() && devices_.links_up() != links_up; ++core)
    call(static_cast<CoreId>(core));
  return next;
}

std::unique_ptr<Capture> DpdkWorkers::exchange_capture(std::unique_ptr<Capture> capture) {
  auto old = tap_.exchange(std::move(capture));
  ports(kMainCore).follow_capture();
  return old;
}

}  // namespace weir
