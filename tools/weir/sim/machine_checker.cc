#include "tools/weir/sim/machine_checker.h"

#include "common/base/error.h"

namespace weir::sim {
namespace {

constexpr size_t kDestinationMacAt = 0;
constexpr size_t kSourceMacAt = sizeof(Mac);

// Whether the machine is this frame's endpoint, and not just a switch that forwards it.
bool is_own(const Machine& machine, ConstBytes frame, size_t mac_at) {
  const Switch* const self = machine.as_switch();
  return self == nullptr || load<Mac>(&frame[mac_at]) == self->address.mac;
}

}  // namespace

MachineChecker::MachineChecker(const Scenario& scenario) : scenario_(scenario) {
  if (scenario.fabric.has_keys()) seals_.emplace(scenario.fabric);
}

// A controller that restarts may use an epoch again.
void MachineChecker::note_boot(const Machine& machine) {
  if (scenario_.fabric.switches.empty() || machine.as_switch() != nullptr) results_.forget_sent();
}

void MachineChecker::check_sent(const Machine& sender, ConstBytes frame) {
  auto sent = is_own(sender, frame, kSourceMacAt) ? read_frame(frame) : std::nullopt;
  if (!sent) return;
  if (seals_ && !scenario_.own_tenants.contains(sender.name())) seals_->check_sent(*sent);
  results_.check_sent(*sent);
  // Skip the credit check where it cannot hold: a frame that was queued reflects an earlier state
  // of the pool, and below the root, slots are freed before the stable watermark passes them.
  const HostEngine* const host = sender.host_engine();
  const bool is_root =
      host != nullptr ? !host->has_stages() : scenario_.fabric.switches.size() == 1;
  if (is_root && !sender.had_queued_frames()) check_credit(sender.pool(), sent->header);
}

void MachineChecker::inject_mutation(Machine& machine, PortId port, ConstBytes frame) {
  if (!is_own(machine, frame, kDestinationMacAt)) return;
  const auto mutation = machine.mutator().mutation_of(frame);
  if (!mutation) return;
  const auto read = read_frame(*mutation);
  // The answer to a greeting, or a refusal, may wait in a queue and so take a buffer.
  const bool may_be_answered =
      read && (read->header.kind >= Kind::kControl || read->header.sealing == Sealing::kHandshake);
  const uint64_t before = machine.fingerprint();
  machine.node().inject(port, *mutation);
  if (!may_be_answered) check_unchanged(machine.name(), before, machine.fingerprint());
  ++mutations_;
}

void MachineChecker::check_after_event(Machine& machine) const {
  // An agent may keep a result both in the clear and sealed.
  const size_t copies = machine.host_engine() != nullptr && seals_ ? 2 : 1;
  check_pool(machine.pool(), machine.buffers_held() / copies, machine.node().counters());
}

void MachineChecker::check_at_end(Machine& machine) {
  check_drained(machine.name(), machine.node().buffers(), machine.node().counters());
  if (const SwitchEngine* const engine = machine.switch_engine())
    check_drained(engine->pool(), engine->jobs());
  if (const HostEngine* const engine = machine.host_engine()) {
    check_drained(engine->pool(), engine->jobs());
    if (engine->member_count() > 0)
      throw Error("all comes back: {} keeps a member", machine.name());
  }
}

}  // namespace weir::sim
