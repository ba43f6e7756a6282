// The order of additions when reproducible mode adds by host: first the ranks within each host, and
// then the hosts' subtotals, sorted by lowest rank.
//
// A host with its own stage produces that order anyway. The root follows it too, so the result has
// the same bits whether or not the current plan gives a host a stage.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/address.h"

namespace weir {

class HostOrder {
 public:
  struct Turn {
    Rank child = 0;
    bool begins_subtotal = false;
    bool ends_subtotal = false;
  };

  // Takes each child's address, in the order of their lowest ranks.
  explicit HostOrder(std::span<const Ipv4> addresses) {
    std::map<Ipv4, std::vector<Rank>> children_at;
    for (size_t child = 0; child < addresses.size(); ++child)
      children_at[addresses[child]].push_back(static_cast<Rank>(child));
    for (const Ipv4 address : addresses) add_host(std::exchange(children_at[address], {}));
  }

  size_t children() const { return turns_.size(); }
  const Turn& operator[](size_t turn) const { return turns_[turn]; }
  bool has_subtotals() const { return has_subtotals_; }

 private:
  // The first host adds straight into the total, and a host with one child needs no subtotal.
  void add_host(const std::vector<Rank>& children) {
    const bool needs_subtotal = !turns_.empty() && children.size() > 1;
    for (const Rank child : children) {
      turns_.push_back({child, needs_subtotal && child == children.front(),
                        needs_subtotal && child == children.back()});
    }
    has_subtotals_ |= needs_subtotal;
  }

  std::vector<Turn> turns_;
  bool has_subtotals_ = false;
};

}  // namespace weir
