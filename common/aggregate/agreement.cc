#include "common/aggregate/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir {

bool Dispute::has_heard_all() const {
  return std::ranges::all_of(calls, [](const auto& call) { return call.has_value(); });
}

std::string Dispute::describe() const {
  using Camp = std::pair<Signature, std::vector<Rank>>;
  std::vector<Camp> camps;
  for (size_t rank = 0; rank < calls.size(); ++rank) {
    const auto& call = calls[rank];
    if (!call) continue;
    auto camp = std::ranges::find(camps, *call, &Camp::first);
    if (camp == camps.end()) camp = camps.insert(camp, {*call, {}});
    camp->second.push_back(static_cast<Rank>(rank));
  }
  std::string text = fmt::format("ranks disagree on collective {}", collective.index());
  const char* separator = ":";
  for (const auto& [signature, ranks] : camps) {
    text += fmt::format("{} {} called {}", std::exchange(separator, ";"), describe_ranks(ranks),
                        to_string(signature));
  }
  return text;
}

Agreement::Agreement(size_t ranks)
    : ranks_(ranks), calls_(kMaxOpenCollectives, {.called = std::vector<bool>(ranks)}) {}

bool Agreement::announce(Rank rank, uint32_t wire_collective, const Signature& signature) {
  const CollectiveNumber collective = agreed_.nearest(wire_collective);
  if (collective < agreed_) return true;
  if (collective - agreed_ >= kMaxOpenCollectives) return false;
  Call& open = calls_[position(collective)];
  if (open.called[rank]) return true;

  if (open.callers == 0) open.signature = signature;
  if (signature != open.signature && (!dispute_ || collective < dispute_->collective)) {
    open_dispute(collective);
  }
  if (dispute_ && dispute_->collective == collective) dispute_->calls[rank] = signature;
  open.called[rank] = true;
  ++open.callers;
  return true;
}

void Agreement::open_dispute(CollectiveNumber collective) {
  Dispute dispute{collective, std::vector<std::optional<Signature>>(ranks_)};
  for (size_t rank = 0; rank < ranks_; ++rank) {
    if (call(collective).called[rank]) dispute.calls[rank] = call(collective).signature;
  }
  dispute_ = std::move(dispute);
}

std::optional<Signature> Agreement::take_agreed() {
  Call& next = calls_[position(agreed_)];
  if (next.callers < ranks_ || (dispute_ && dispute_->collective == agreed_)) return {};
  next.callers = 0;
  next.called.assign(ranks_, false);
  ++agreed_;
  return next.signature;
}

std::vector<Rank> Agreement::missing(CollectiveNumber collective) const {
  std::vector<Rank> ranks;
  if (collective < agreed_ || collective - agreed_ >= kMaxOpenCollectives) return ranks;
  for (size_t rank = 0; rank < ranks_; ++rank) {
    if (!call(collective).called[rank]) ranks.push_back(static_cast<Rank>(rank));
  }
  return ranks;
}

}  // namespace weir
