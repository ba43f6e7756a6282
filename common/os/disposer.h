// Destroys things on a thread of their own.
//
// Closing a descriptor that another process chose can block for as long as that process likes (a
// socket that lingers, a file of its own file system), and unmapping gigabytes takes seconds.
#pragma once

#include <memory>

namespace weir {

void dispose_of(std::shared_ptr<void> object) noexcept;

// In the order given.
template <class... Objects>
void dispose_elsewhere(Objects... objects) noexcept {
  dispose_of({nullptr, [... held = std::move(objects)](void*) mutable {
                // Temporaries would all live to the end of the fold, and then go in reverse.
                const auto destroy = [](auto& object) { const auto gone = std::move(object); };
                (destroy(held), ...);
              }});
}

}  // namespace weir
