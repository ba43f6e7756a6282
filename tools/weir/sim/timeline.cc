#include "tools/weir/sim/timeline.h"

#include <algorithm>
#include <numeric>

namespace weir::sim {

void Series::reach(Time time) {
  while (index_at(time) >= kMaxSteps) {
    if (values_.size() % 2 != 0) values_.push_back(level_);
    for (size_t index = 0; index < values_.size(); index += 2) {
      const double one = values_[index];
      const double other = values_[index + 1];
      values_[index / 2] = kind_ == Kind::kSum ? one + other : std::max(one, other);
    }
    values_.resize(values_.size() / 2);
    step_ *= 2;
  }
  if (index_at(time) >= values_.size()) values_.resize(index_at(time) + 1, level_);
}

void Series::add(double amount, Time from, Time until) {
  reach(until);
  const size_t first = index_at(from);
  const size_t last = index_at(until);
  if (first == last) {
    values_[first] += amount;
    return;
  }
  for (size_t index = first; index <= last; ++index) {
    const Time begin(step_ * static_cast<int64_t>(index));
    const Duration inside = std::min(until, begin + step_) - std::max(from, begin);
    values_[index] += amount * to_seconds(inside) / to_seconds(until - from);
  }
}

void Series::set(double level, Time now) {
  if (level == level_) return;
  reach(now);
  level_ = level;
  values_.back() = std::max(values_.back(), level);
}

void Series::finish(Time end) {
  reach(end);
  values_.resize(index_at(end) + 1);
}

double Series::sum() const { return std::accumulate(values_.begin(), values_.end(), 0.0); }
double Series::peak() const { return values_.empty() ? 0 : std::ranges::max(values_); }

}  // namespace weir::sim
