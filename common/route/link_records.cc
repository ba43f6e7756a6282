#include "common/route/link_records.h"

namespace weir {
namespace {

uint64_t hash_of(LinkRecord record) {
  return record.changes == 0 ? 0 : Random(uint64_t{record.end} << 32 | record.changes).next();
}

}  // namespace

bool LinkRecords::merge(LinkRecord record) {
  const LinkRecord known = record_of(record.end);
  if (record.changes <= known.changes) return false;
  changes_[record.end] = record.changes;
  digest_ ^= hash_of(known) ^ hash_of(record);
  topology_.set_link_up(record.end / 2, is_up(record.end) && is_up(record.end ^ 1U));
  return true;
}

LinkRecord LinkRecords::record_of(uint32_t end) const {
  const auto found = changes_.find(end);
  return {end, found == changes_.end() ? 0 : found->second};
}

}  // namespace weir
