// Makes plans: in the switch where it has slots for the job, and else in the ranks' agents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/fabric/fabric.h"
#include "common/wire/plan.h"

namespace weir {

struct ControllerConfig {
  std::string title;  // "switch s0"
  uint16_t id = 0;
  uint16_t mtu = 0;
  FlowControl flow_control = FlowControl::kTolerant;
  uint16_t lanes = 1;
  uint16_t window_chunks = 1;
  std::optional<uint64_t> pool_bytes;  // none where a host stands in for a switch
};

ControllerConfig controller_config(const Fabric& fabric, const Switch& self);
ControllerConfig controller_config(const Fabric& fabric, const Host& self);

Plan plan_in_switch(const ControllerConfig& config, Epoch epoch, uint16_t ranks);

// For a job that the switch could not take: the reason, and the same in words with a remedy.
Detour why_no_slots(const ControllerConfig& config);
std::string explain_no_slots(const ControllerConfig& config);

// Moves a plan's roots to agents. In `roster`, `is_root` says who could be one, and then who is.
// Empty if nobody could.
std::optional<Plan> plan_in_agents(Plan plan, Aggregators aggregators, Detour detour,
                                   Roster& roster);

}  // namespace weir
