#include "host/client/host_link.h"

#include <thread>

namespace weir {
namespace {

// Nobody says when a lender frees a region, so the oldest mappings are dropped. They hold no pages
// by then, and one that is needed after all is asked for again.
constexpr size_t kHeapsPerRank = 32;

// A rank that runs ends its slice well within this time.
constexpr Duration kPatienceWithBorrowers = std::chrono::milliseconds(200);

// The agent grants the segment before it reports the start.
std::unique_ptr<Mapping> map_segment(AgentLink& agent, const HostSetup& setup) {
  if (!setup.has_segment()) return nullptr;
  const std::optional<GrantedMemory> grant = agent.take_grant();
  if (!grant) throw StatusError(WEIR_ERROR_UNREACHABLE, "the agent did not share the job's memory");
  return std::make_unique<Mapping>(grant->memory);
}

}  // namespace

HostLink::HostLink(AgentLink& agent, Rank rank)
    : agent_(agent),
      rank_(rank),
      setup_(agent.channel().host_setup()),
      mapping_(map_segment(agent, setup_)),
      segment_(setup_, mapping_ ? mapping_->bytes().data() : nullptr),
      messenger_(setup_, segment_, rank, *this) {
  if (setup_.has_stage) stage_.emplace(setup_, segment_, rank, *this);
  if (mapping_) agent.channel().use_bell(bell_of_segment(mapping_->bytes()));
}

bool HostLink::advance(uint64_t collectives_finished, Time now) {
  if (!requested_.empty()) map_granted_heaps();
  bool worked = stage_ && stage_->advance(now);
  worked |= messenger_.advance(collectives_finished, now);
  if (worked) agent_.channel().bell().ring();
  return worked;
}

void HostLink::drain() {
  if (stage_) stage_->drain();
  messenger_.drain();
}

void HostLink::close() {
  if (mapping_) segment_.close(setup_.place_of(rank_));
  heaps_.clear();
}

bool HostLink::wait_for_borrowers() const {
  if (!mapping_ || !setup_.may_lend) return true;
  for (const Time limit = monotonic_now() + kPatienceWithBorrowers; segment_.is_anyone_borrowing();
       std::this_thread::sleep_for(std::chrono::microseconds(100))) {
    if (monotonic_now() > limit) return false;
  }
  return true;
}

uint8_t* HostLink::borrow(Rank lender, RegionOffset location, uint64_t bytes) {
  const HeapId id{lender, location.region};
  const auto heap = heaps_.find(id);
  if (heap == heaps_.end()) {
    if (requested_.insert(id).second) agent_.ask_for_region(lender, location.region);
    return nullptr;
  }
  const Bytes memory = heap->second.bytes();
  if (location.offset > memory.size() || bytes > memory.size() - location.offset)
    throw StatusError(WEIR_ERROR_PEER, "rank {} lent a buffer outside its shared memory", lender);
  return memory.data() + location.offset;
}

void HostLink::map_granted_heaps() {
  while (const auto grant = agent_.take_grant()) {
    const HeapId id{grant->lender, grant->region};
    requested_.erase(id);
    heaps_.try_emplace(id, grant->memory);
    heaps_by_age_.push_back(id);
    if (heaps_by_age_.size() <= kHeapsPerRank * setup_.ranks.size()) continue;
    heaps_.erase(heaps_by_age_.front());
    heaps_by_age_.pop_front();
  }
}

}  // namespace weir
