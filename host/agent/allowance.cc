#include "host/agent/allowance.h"

#include "common/base/error.h"
#include "common/base/units.h"

namespace weir {

Charge Allowance::take(Usage amount) {
  if (amount.clients > limits_.clients - used_->clients) {
    throw Error("{} may have at most {} communicators; close some", owner_, limits_.clients);
  }
  if (amount.regions > limits_.regions - used_->regions) {
    throw Error("{} may use at most {} regions of shared memory; free some buffers", owner_,
                limits_.regions);
  }
  if (amount.bytes > limits_.bytes - used_->bytes) {
    throw Error("{} may share at most {} of memory; free some buffers", owner_,
                format_size(limits_.bytes));
  }
  Charge parent = parent_ != nullptr ? parent_->take(amount) : nullptr;
  used_->clients += amount.clients;
  used_->regions += amount.regions;
  used_->bytes += amount.bytes;
  return {nullptr, [used = used_, amount, parent = std::move(parent)](void*) {
            used->clients -= amount.clients;
            used->regions -= amount.regions;
            used->bytes -= amount.bytes;
          }};
}

}  // namespace weir
