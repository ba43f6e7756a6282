#include "common/transport/link_records.h"

namespace weir {
namespace {

uint64_t hash_of(LinkRecord record) {
  return record.changes == 0 ? 0 : Random(uint64_t{record.end} << 32 | record.changes).next();
}

}  // namespace

bool LinkRecords::merge(LinkRecord record) {
  if (record.changes <= record_of(record.end).changes) return false;
  set(record);
  return true;
}

void LinkRecords::forget(uint32_t end) {
  set({end, 0});
  changes_.erase(end);
}

void LinkRecords::set(LinkRecord record) {
  digest_ ^= hash_of(record_of(record.end)) ^ hash_of(record);
  changes_[record.end] = record.changes;
  topology_.set_link_up(record.end / 2, is_up(record.end) && is_up(record.end ^ 1U));
}

LinkRecord LinkRecords::record_of(uint32_t end) const {
  const auto found = changes_.find(end);
  return {end, found == changes_.end() ? 0 : found->second};
}

}  // namespace weir
