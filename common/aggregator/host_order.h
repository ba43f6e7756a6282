// The order in which reproducible mode adds an aggregator's children when it adds by host: the
// ranks of each host among themselves, and then the hosts, by their lowest ranks.
//
// A host's own stage gives that order by itself. Following it at the root too gives the same bits
// whether or not a host has a stage in the present plan.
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
  // The first host's subtotal is the sum so far, and one child's is its payload.
  void add_host(const std::vector<Rank>& children) {
    const bool is_apart = !turns_.empty() && children.size() > 1;
    for (const Rank child : children) {
      turns_.push_back(
          {child, is_apart && child == children.front(), is_apart && child == children.back()});
    }
    has_subtotals_ |= is_apart;
  }

  std::vector<Turn> turns_;
  bool has_subtotals_ = false;
};

}  // namespace weir
