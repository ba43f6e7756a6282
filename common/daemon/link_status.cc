#include "common/daemon/link_status.h"

#include <nlohmann/json.hpp>

namespace weir {

StatusWriter snapshot_links(const LinkMonitor& links) {
  const Graph& graph = links.topology().graph();
  std::map<size_t, bool> heard;
  for (const DirectedLink& link : graph.links_from(links.self())) {
    if (const auto hears = links.hears(link.port)) heard[index_of(link.port)] = *hears;
  }
  std::map<size_t, std::array<std::string, 2>> down;
  for (size_t link = 0; link < graph.link_count(); ++link) {
    if (links.topology().is_link_up(link)) continue;
    const DirectedLink& ends = graph.directed(link, 0);
    down[link] = {graph.name_of(ends.from), graph.name_of(ends.to)};
  }
  return [heard = std::move(heard), down = std::move(down)](nlohmann::json& status) {
    for (const auto& [port, is_heard] : heard) status["ports"][port]["heard"] = is_heard;
    status["links_down"] = nlohmann::json::array();
    for (const auto& [link, ends] : down)
      status["links_down"].push_back({{"link", link}, {"ends", ends}});
  };
}

}  // namespace weir
