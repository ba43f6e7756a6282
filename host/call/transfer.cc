#include "host/call/transfer.h"

#include <fmt/core.h>

namespace weir {
namespace {

std::string describe_content(const Signature& signature) {
  return fmt::format("count={}, {}", signature.count, name_of(signature.type));
}

std::string describe(Rank rank, const Transfer& transfer) {
  const Rank from = transfer.is_send() ? rank : transfer.peer;
  const Rank to = transfer.is_send() ? transfer.peer : rank;
  if (transfer.after_collectives == 0) {
    return fmt::format("the message from rank {} to rank {} with tag {}", from, to, transfer.tag);
  }
  return fmt::format("the block from rank {} to rank {} in collective {} ({})", from, to,
                     transfer.after_collectives - 1, name_of(transfer.signature.kind));
}

}  // namespace

Failure mismatch_of(Rank rank, const Transfer& send, const Signature& receive) {
  return {Cause::kMismatch, 0,
          fmt::format("ranks disagree on {}: rank {} sends ({}), but rank {} expects ({})",
                      describe(rank, send), rank, describe_content(send.signature), send.peer,
                      describe_content(receive))};
}

Failure timeout_of(Rank rank, const Transfer& transfer) {
  return {Cause::kTimeout,
          0,
          fmt::format("rank {} timed out waiting for rank {} in {}", rank, transfer.peer,
                      describe(rank, transfer)),
          {transfer.peer}};
}

Failure departure_before(Rank rank, const Transfer& transfer) {
  return {Cause::kPeerLeft,
          0,
          fmt::format("rank {} left the job before {}", transfer.peer, describe(rank, transfer)),
          {transfer.peer}};
}

}  // namespace weir
