// A node's status as Prometheus metrics. docs/monitoring.md lists them.
#pragma once

#include <prometheus/metric_family.h>

#include <nlohmann/json.hpp>

namespace weir {

std::vector<prometheus::MetricFamily> metrics_of(const std::string& node,
                                                 const nlohmann::json& status);

}  // namespace weir
