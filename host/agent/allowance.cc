#include "host/agent/allowance.h"

#include "common/base/error.h"
#include "common/base/units.h"

namespace weir {

Charge Allowance::take(Usage amount) {
  if (amount.clients > most_.clients - used_->clients) {
    throw Error("{} may have at most {} communicators; close some", owner_, most_.clients);
  }
  if (amount.regions > most_.regions - used_->regions) {
    throw Error("{} may use at most {} regions of shared memory; free some buffers", owner_,
                most_.regions);
  }
  if (amount.bytes > most_.bytes - used_->bytes) {
    throw Error("{} may share at most {} of memory; free some buffers", owner_,
                format_size(most_.bytes));
  }
  Charge wider = wider_ != nullptr ? wider_->take(amount) : nullptr;
  used_->clients += amount.clients;
  used_->regions += amount.regions;
  used_->bytes += amount.bytes;
  return {nullptr, [used = used_, amount, wider = std::move(wider)](void*) {
            used->clients -= amount.clients;
            used->regions -= amount.regions;
            used->bytes -= amount.bytes;
          }};
}

}  // namespace weir
