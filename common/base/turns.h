// Round-robin scheduling of senders that share a port with little room.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace weir {

// Calls `turn` with each entry, and removes those for which it returns false. The first entry that
// raised the `sent` counter moves to the back. Rotating on every call would be unfair: most calls
// find no room, so the same entry could be first whenever there is some.
template <class T, class Turn>
void take_turns(std::vector<T>& queue, const uint64_t& sent, Turn turn) {
  std::optional<std::ptrdiff_t> first_sender;
  std::ptrdiff_t kept = 0;
  std::erase_if(queue, [&](const T& each) {
    const uint64_t before = sent;
    if (!turn(each)) return true;
    if (!first_sender && sent != before) first_sender = kept;
    ++kept;
    return false;
  });
  if (!first_sender) return;
  std::rotate(queue.begin() + *first_sender, queue.begin() + *first_sender + 1, queue.end());
}

}  // namespace weir
