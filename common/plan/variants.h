// Layouts that differ a little from a job's present one.
#pragma once

#include "common/plan/menu.h"

namespace weir::plan {

// Other shapes for its trees, and under `pooled` other lanes. With many switches or ranks, only its
// trees without the aggregator whose pool holds it back.
std::vector<Layout> variants(const Board& board, size_t job, const Menu& menu);

// Its trees beside lanes in agents, and agents alone.
std::vector<Layout> with_agents(const Board& board, size_t job);

}  // namespace weir::plan
