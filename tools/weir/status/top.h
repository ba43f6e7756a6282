// `weir top`: what has changed between two looks at a fabric's status.
#pragma once

#include <map>

#include "common/base/rank.h"
#include "tools/weir/status/status.h"

namespace weir {

class Top {
 public:
  // Stragglers are found from many looks in each interval.
  void note_waits(const Json& status);
  // Starts the next interval.
  std::string format(const Json& before, const Json& after, double seconds);

 private:
  struct Waits {
    unsigned looks = 0;
    std::map<Rank, unsigned> by_rank;
  };

  std::string describe_stragglers(const Json& job) const;

  std::map<std::string, Waits> waits_;  // by job
};

}  // namespace weir
