// The key under which one lane of one aggregator seals each result once, for all its children.
#pragma once

#include "common/transport/frame_keys.h"
#include "common/wire/frame_builder.h"

namespace weir {

class GroupKey {
 public:
  // Set `keeps_plaintext` if a child is in the same agent, since loopback frames are not sealed.
  GroupKey(TenantKey& tenant, Epoch epoch, uint16_t lane, bool keeps_plaintext)
      : header_{.epoch = epoch, .lane = lane},
        salt_(tenant.fresh_salt()),
        counter_(tenant.suite()),
        keys_(tenant),
        keeps_plaintext_(keeps_plaintext) {}

  // If there is no buffer for the sealed copy, each connection later seals the payload for itself.
  void seal_once(SharedPayload& payload, Buffers& buffers) {
    if (payload.is_sealed) return;
    if (keeps_plaintext_) {
      payload.sealed_copy = buffers.allocate();
      if (!payload.sealed_copy) return;
      payload.sealed_copy.narrow(0, payload.size());
    }
    payload.is_sealed = true;
    GroupSeal& seal = payload.seal = {salt_, counter_.take()};
    seal.tag = keys_.cipher_for(KeyScope::of(header_, seal))
                   .seal(Nonce(seal.counter), {}, payload.packet.bytes(), payload.on_wire().data());
  }

 private:
  Header header_;
  Salt salt_;
  NonceCounter counter_;
  KeyCache keys_;
  bool keeps_plaintext_;
};

}  // namespace weir
