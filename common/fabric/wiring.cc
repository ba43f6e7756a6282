// Checks that the links connect all nodes, and that the outside network is on no loop.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/union_find.h"
#include "common/fabric/readers.h"

namespace weir {
namespace {

// Nodes are numbered as in `node_names`, and the outside comes last.
class Wiring {
 public:
  explicit Wiring(const Fabric& fabric)
      : names_(fabric.node_names()), switches_(fabric.switches.size()), outside_(names_.size()) {
    std::map<std::string_view, size_t> numbers{{kOutside, outside_}};
    for (size_t node = 0; node < outside_; ++node) numbers.emplace(names_[node], node);
    for (const Link& link : fabric.links) {
      links_.emplace_back(std::minmax(numbers.at(link.ends[0]), numbers.at(link.ends[1])));
    }
  }

  // An ordinary network learns MACs from frames, and on a loop would see one MAC on two ports.
  std::optional<WiringFault> find_loop_through_outside() const {
    UnionFind parts(outside_ + 1);
    for (const auto& [one, other] : links_) {
      if (other != outside_) parts.join(one, other);
    }
    for (const auto& [one, other] : links_) {
      if (other != outside_ || parts.join(one, other)) continue;
      return WiringFault{names_[one], fmt::format("'{}' has two ways into the ordinary network, "
                                                  "which must not lie on a loop",
                                                  names_[one])};
    }
    return {};
  }

  // A switch that cannot reach the first is still of use, as a second way between hosts.
  std::optional<WiringFault> find_unreachable_node() const {
    UnionFind parts(outside_ + 1);
    for (const auto& [one, other] : links_) {
      if (!is_host(one) && !is_host(other)) parts.join(one, other);
    }
    const size_t main_part = parts.part_of(switches_ > 0 ? 0 : outside_);
    std::set<size_t> joined{main_part};  // hosts, and parts
    for (const auto& [one, other] : links_) {
      if (is_host(one) == is_host(other)) continue;
      const size_t part = parts.part_of(is_host(one) ? other : one);
      joined.insert(part);
      if (part == main_part) joined.insert(is_host(one) ? one : other);
    }
    for (size_t node = 0; node < outside_; ++node) {
      if (!joined.contains(parts.part_of(node))) return gap("no path", node, node == 0 ? 1 : 0);
    }
    return {};
  }

  std::optional<WiringFault> find_missing_mesh_link() const {
    const std::set linked(links_.begin(), links_.end());
    for (size_t host = 0; host < outside_; ++host) {
      for (size_t earlier = 0; earlier < host; ++earlier) {
        if (!linked.contains({earlier, host})) return gap("no link", host, earlier);
      }
    }
    return {};
  }

  bool is_mesh() const {
    return switches_ == 0 && std::ranges::count(links_, outside_, &Ends::second) == 0;
  }

 private:
  using Ends = std::pair<size_t, size_t>;  // the lower number first

  bool is_host(size_t node) const { return node >= switches_ && node != outside_; }

  WiringFault gap(std::string_view lack, size_t from, size_t to) const {
    return {names_[from],
            fmt::format("{} leads from '{}' to '{}'{}; add a [[link]]", lack, names_[from],
                        names_[to], is_host(from) ? ", and hosts forward nothing" : "")};
  }

  std::vector<std::string> names_;
  size_t switches_;
  size_t outside_;
  std::vector<Ends> links_;
};

}  // namespace

std::optional<WiringFault> find_wiring_fault(const Fabric& fabric) {
  const Wiring wiring(fabric);
  if (wiring.is_mesh()) return wiring.find_missing_mesh_link();
  const auto gap = wiring.find_unreachable_node();
  return gap ? gap : wiring.find_loop_through_outside();
}

}  // namespace weir
