#include "engine/stream/poisoned_places.h"

#include <cstring>
#include <random>

#include "engine/staging.h"
#include "util/error.h"

namespace perftest {

PoisonedPlaces::PoisonedPlaces(std::size_t bytes, std::size_t step) : bytes_(bytes), step_(step) {
  thread_local std::minstd_rand random(std::random_device{}());
  // No byte is zero, because some senders' buffers are all zeros.
  for (std::byte& byte : poison_) byte = static_cast<std::byte>(1 + (random() % 255));
}

PoisonedPlaces::~PoisonedPlaces() {
  try {
    for (Stretch& stretch : stretches_) sweep(stretch, Leave::contents);
  } catch (const Error&) {
    return;  // Only a GPU's memory can fail so, and that is about to be freed.
  }
}

void PoisonedPlaces::add(const QpBuffers& qp, std::uint64_t address, std::size_t places) {
  stretches_.push_back({&qp, address, std::vector<Word>(places, poison_)});
  sweep(stretches_.back(), Leave::poison);
}

bool PoisonedPlaces::renew() {
  bool has_changed = false;
  for (Stretch& stretch : stretches_) has_changed = sweep(stretch, Leave::poison) || has_changed;
  return has_changed;
}

bool PoisonedPlaces::sweep(Stretch& stretch, Leave leave) const {
  bool has_changed = false;
  const std::size_t bytes = ((stretch.contents.size() - 1) * step_) + bytes_;
  std::byte* const start = read_from(*stretch.qp, stretch.address, bytes);
  for (std::size_t index = 0; index < stretch.contents.size(); ++index) {
    std::byte* const place = start + (index * step_);
    Word& content = stretch.contents[index];
    if (std::memcmp(place, poison_.data(), bytes_) != 0) {
      has_changed = true;
      std::memcpy(content.data(), place, bytes_);
      if (leave == Leave::poison) std::memcpy(place, poison_.data(), bytes_);
    } else if (leave == Leave::contents) {
      std::memcpy(place, content.data(), bytes_);
    }
  }
  // Writing back unchanged poison could hide a message that has landed meanwhile.
  if (stretch.qp->copier != nullptr && (has_changed || leave == Leave::contents))
    stretch.qp->copier->copy_in(stretch.address, {start, bytes});
  return has_changed;
}

}  // namespace perftest
