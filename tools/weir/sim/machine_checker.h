// Applies the checkers to running machines: it knows which invariant holds where, and when.
// Each check throws an Error that names the invariant.
#pragma once

#include "tools/weir/sim/machine.h"
#include "tools/weir/sim/seal_checker.h"

namespace weir::sim {

class MachineChecker {
 public:
  explicit MachineChecker(const Scenario& scenario);

  // For the ranks, which check what they get.
  ResultChecker& results() { return results_; }
  uint64_t mutations() const { return mutations_; }

  void note_boot(const Machine& machine);
  void check_sent(const Machine& sender, ConstBytes frame);
  // Injects the bad frame, if any, that the mutator derives from `frame`, and checks it is ignored.
  void inject_mutation(Machine& machine, PortId port, ConstBytes frame);
  void check_after_event(Machine& machine) const;
  static void check_at_end(Machine& machine);

 private:
  const Scenario& scenario_;
  ResultChecker results_;
  std::optional<SealChecker> seals_;
  uint64_t mutations_ = 0;
};

}  // namespace weir::sim
