// The transmit half of the fast path, which works like GSO in a TCP stack: it sends data frames
// that differ from a first one only in the PSN, the chunk number and the payload's contents.
//
// The headers are built once and then patched. The frames are the same, byte for byte, as
// `send_frame` builds. They are never sealed.
#pragma once

#include "common/wire/frame_builder.h"

namespace weir {

class TxRun {
 public:
  // `first` requests no ack. The route must outlive the run.
  TxRun(Ports& ports, const Route& route, const Envelope& first, size_t payload_bytes);

  size_t payload_bytes() const { return payload_bytes_; }
  bool has_room() const { return ports_.has_room(port_); }

  void send(Psn psn, ChunkNumber chunk, ConstBytes payload);
  void send(Psn psn, ChunkNumber chunk, const SharedPayload& payload);

 private:
  // Writes the two fields into a copy of the head, and returns the head's part of the ICRC.
  uint32_t patch(uint8_t* head, Psn psn, ChunkNumber chunk) const;

  std::array<uint8_t, kMaxHeadBytes> head_;
  Ports& ports_;
  const Route& route_;
  PortId port_;
  bool has_icrc_;
  size_t payload_bytes_;
  size_t head_bytes_;
  CrcPatch crc_patch_;
  uint32_t constant_term_;
};

}  // namespace weir
