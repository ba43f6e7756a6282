// A buffer that the agent reads and writes in location.
#pragma once

#include <memory>

#include "host/shm/channel.h"

namespace weir {

// Memory that can be taken back from an agent that does not answer.
class Revocable {
 public:
  virtual ~Revocable() = default;

  // Afterwards this process and the agent each have pages of their own, with the same contents.
  virtual void revoke() = 0;
  virtual bool is_revoked() const = 0;
};

// The memory stays mapped for as long as `hold` lives.
struct SharedBytes {
  uint8_t* data = nullptr;
  RegionOffset location;
  std::shared_ptr<Revocable> hold;

  void revoke() const {
    if (hold) hold->revoke();
  }
  // Whatever the agent writes after the revocation is lost.
  bool is_revoked() const { return hold && hold->is_revoked(); }
};

}  // namespace weir
