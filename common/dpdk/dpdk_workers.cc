#include "common/dpdk/dpdk_workers.h"

#include <rte_lcore.h>

#include "common/base/check.h"
#include "common/os/cpus.h"

namespace weir {
namespace {

std::vector<Poller*> all_pollers(Poller& main_poller, std::deque<Poller>& workers) {
  std::vector<Poller*> pollers{&main_poller};
  for (Poller& poller : workers) pollers.push_back(&poller);
  return pollers;
}

}  // namespace

DpdkWorkers::DpdkWorkers(const PortsOptions& options, Poller& poller)
    : worker_pollers_(options.cores - 1),
      pollers_(all_pollers(poller, worker_pollers_)),
      locks_(options.cores),
      devices_(options, pollers_),
      rings_(pollers_) {
  while (ports_.size() < options.cores)
    ports_.emplace_back(static_cast<CoreId>(ports_.size()), devices_, rings_, tap_);
}

// Only a registered thread has per-lcore mempool caches.
void DpdkWorkers::enter(CoreId core) const {
  run_on(devices_.eal().cpus_of_core(index_of(core)));
  check(rte_thread_register() == 0, "DPDK takes another thread");
}

Time DpdkWorkers::maintain(Time now) {
  if (tap_) tap_.flush();
  const size_t links_up = devices_.links_up();
  const Time next = devices_.maintain(now, this);
  // A core that was asleep already has not enabled the new link's RX interrupts, so wake it.
  for (size_t core = 1; core < size() && devices_.links_up() != links_up; ++core)
    call(static_cast<CoreId>(core));
  return next;
}

std::unique_ptr<Capture> DpdkWorkers::replace_capture(std::unique_ptr<Capture> capture) {
  auto old = tap_.exchange(std::move(capture));
  ports(kMainCore).on_capture_changed();
  return old;
}

}  // namespace weir
