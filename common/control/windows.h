// Windows, which are the planner's only hold on a job's rate.
#pragma once

#include "common/control/search_state.h"

namespace weir::plan {

// Wide enough for the job to fill its links whenever the others are idle.
uint16_t full_window(const Network& network, const Demand& demand, const Layout& layout,
                     const Footprint& footprint);

// The board's layouts with their final windows. Links share equally between jobs, so if
// `sets_rates`, a job that would take more of one than its tenant's weight allows gets a narrow
// one.
Layouts with_final_windows(SearchState& state, bool sets_rates);

}  // namespace weir::plan
