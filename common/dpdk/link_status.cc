#include "common/dpdk/link_status.h"

#include <nlohmann/json.hpp>

namespace weir {

void describe_links(nlohmann::json& status, const LinkMonitor& links) {
  const Graph& graph = links.topology().graph();
  for (const DirectedLink& link : graph.links_from(links.self())) {
    if (const auto hears = links.hears(link.port)) {
      status["ports"][index_of(link.port)]["heard"] = *hears;
    }
  }
  status["links_down"] = nlohmann::json::array();
  for (size_t link = 0; link < graph.link_count(); ++link) {
    if (links.topology().is_link_up(link)) continue;
    const DirectedLink& ends = graph.directed(link, 0);
    const std::array names{graph.name_of(ends.from), graph.name_of(ends.to)};
    status["links_down"].push_back({{"link", link}, {"ends", names}});
  }
}

}  // namespace weir
