#include "common/wire/tx_run.h"

#include "common/base/check.h"
#include "common/wire/run_head.h"

namespace weir {

TxRun::TxRun(Ports& ports, const Route& route, const Envelope& first, size_t payload_bytes)
    : ports_(ports),
      route_(route),
      port_(route.port_for(flow_of(first.header))),
      has_icrc_(!route.is_loopback()),
      payload_bytes_(payload_bytes),
      crc_patch_(kRunPatch.followed_by(padded_size(payload_bytes))) {
  check(!route.is_sealed(), "with keys, no content leaves in the clear");
  const Head head = write_head(head_.data(), route, first, payload_bytes);
  head_bytes_ = head.size;
  constant_term_ = CrcSuffix(0, padded_size(payload_bytes))
                       .after(head.crc ^ crc_term_of_run(head_.data() + head.size));
}

uint32_t TxRun::patch(uint8_t* head, Psn psn, ChunkNumber chunk) const {
  uint8_t* const end = head + head_bytes_;
  store_be(end - kPsnBeforePayload, psn.wire());
  store_be(end - kChunkBeforePayload, chunk.wire());
  return constant_term_ ^ crc_term_of_run(end, crc_patch_);
}

void TxRun::send(Psn psn, ChunkNumber chunk, ConstBytes payload) {
  Packet frame = allocate_frame(ports_, payload_bytes_);
  if (!frame) return;
  copy_bytes(frame.data(), std::span(head_).first(head_bytes_));
  uint8_t* const body = frame.data() + head_bytes_;
  const uint32_t head_term = patch(frame.data(), psn, chunk);
  const size_t tail_bytes =
      write_tail(body + payload_bytes_, 0, payload_bytes_, write_payload(route_, payload, body, 0));
  frame.narrow(0, head_bytes_ + payload_bytes_ + tail_bytes);
  uint8_t* const icrc = frame.bytes().last(kIcrcBytes).data();
  store(icrc, load<uint32_t>(icrc) ^ head_term);
  ports_.send(port_, std::move(frame));
}

void TxRun::send(Psn psn, ChunkNumber chunk, const SharedPayload& payload) {
  const uint32_t head_term = patch(head_.data(), psn, chunk);
  send_behind_head(ports_, port_, has_icrc_, std::span(head_).first(head_bytes_), head_term,
                   payload);
}

}  // namespace weir
