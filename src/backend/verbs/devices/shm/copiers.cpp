#include "backend/verbs/devices/shm/copiers.h"

#include <cerrno>

#include "backend/verbs/devices/shm/segment.h"

namespace perftest::shm {

void Copiers::add(std::uint32_t key, const Copier& copier) {
  const std::scoped_lock lock(mutex_);
  by_key_[key] = &copier;
  any_ = true;
}

void Copiers::remove(std::uint32_t key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) found->second = nullptr;
}

void Copiers::perform(const Access& access) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(access.key);
  if (found == by_key_.end()) {
    shm::perform(access, pointer_to(access.address));
    return;
  }
  const Copier* const copier = found->second;
  if (copier == nullptr) refuse(EFAULT);
  if (access.action == Mailbox::Action::write) {
    copier->copy_in(access.address, {access.local, access.bytes});
  } else if (access.action == Mailbox::Action::read) {
    copier->copy_out(access.address, {access.local, access.bytes});
  } else {
    std::uint64_t word = 0;
    const auto bytes = std::as_writable_bytes(std::span(&word, 1));
    copier->copy_out(access.address, bytes);
    shm::perform(access, bytes.data());
    copier->copy_in(access.address, bytes);
  }
}

}  // namespace perftest::shm
