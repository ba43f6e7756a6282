// Destroys objects on a background thread, so that a packet loop never blocks in a destructor.
//
// Closing a descriptor that came from another process can block for as long as that process likes
// (a socket with SO_LINGER, a file on its own FUSE mount), and unmapping gigabytes takes seconds.
#pragma once

#include <memory>

namespace weir {

void dispose_of(std::shared_ptr<void> object) noexcept;

// Destroys the objects in the order given.
template <class... Objects>
void dispose_in_background(Objects... objects) noexcept {
  dispose_of({nullptr, [... held = std::move(objects)](void*) mutable {
                // Temporaries would all live to the end of the fold, and die in reverse order.
                const auto destroy = [](auto& object) { const auto gone = std::move(object); };
                (destroy(held), ...);
              }});
}

}  // namespace weir
