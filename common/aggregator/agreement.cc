#include "common/aggregator/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir {

bool Dispute::has_heard_all() const {
  return std::ranges::all_of(calls, [](const auto& call) { return call.has_value(); });
}

std::string Dispute::describe(const Ranks& rank_of_child) const {
  using Group = std::pair<Signature, std::vector<Rank>>;
  std::vector<Group> groups;
  for (size_t child = 0; child < calls.size(); ++child) {
    const auto& call = calls[child];
    if (!call) continue;
    auto group = std::ranges::find(groups, *call, &Group::first);
    if (group == groups.end()) group = groups.insert(group, {*call, {}});
    group->second.push_back(rank_of_child[child]);
  }
  std::string text = fmt::format("ranks disagree on collective {}", collective.index());
  const char* separator = ":";
  for (const auto& [signature, ranks] : groups) {
    text += fmt::format("{} {} called {}", std::exchange(separator, ";"), describe_ranks(ranks),
                        to_string(signature));
  }
  return text;
}

Agreement::Agreement(size_t children, CollectiveNumber first)
    : children_(children), calls_(kMaxOpenCollectives), agreed_(first) {
  for (Call& call : calls_) call.called.resize(children);
}

bool Agreement::announce(Rank child, const Agreed& call) {
  const CollectiveNumber collective = agreed_.nearest(call.collective - call.skipped);
  if (collective < agreed_) return true;
  if (collective - agreed_ >= kMaxOpenCollectives) return false;
  Call& open = calls_[position(collective)];
  if (open.called[child]) return true;

  if (open.callers == 0) static_cast<Agreed&>(open) = call;
  if (call.signature != open.signature && (!dispute_ || collective < dispute_->collective)) {
    open_dispute(collective);
  }
  if (dispute_ && dispute_->collective == collective) dispute_->calls[child] = call.signature;
  open.called[child] = true;
  ++open.callers;
  return true;
}

void Agreement::open_dispute(CollectiveNumber collective) {
  Dispute dispute{collective, std::vector<std::optional<Signature>>(children_)};
  for (size_t child = 0; child < children_; ++child) {
    if (call(collective).called[child]) dispute.calls[child] = call(collective).signature;
  }
  dispute_ = std::move(dispute);
}

std::optional<Agreed> Agreement::take_agreed() {
  Call& next = calls_[position(agreed_)];
  if (next.callers < children_ || (dispute_ && dispute_->collective == agreed_)) return {};
  next.callers = 0;
  next.called.assign(children_, false);
  ++agreed_;
  return static_cast<const Agreed&>(next);
}

std::vector<Rank> Agreement::missing() const {
  std::vector<Rank> children;
  for (size_t child = 0; child < children_; ++child) {
    if (!call(agreed_).called[child]) children.push_back(static_cast<Rank>(child));
  }
  return children;
}

}  // namespace weir
