#include "backend/verbs/devices/shm/copy_agent.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "backend/verbs/devices/shm/segment.h"

namespace perftest::shm {
namespace {

using Action = Mailbox::Action;

// This uses a futex directly, because std::atomic::wait does not work across processes.
void sleep_while(Mailbox& mailbox, std::uint32_t phase, const timespec* at_most) {
  syscall(SYS_futex, &mailbox.phase, FUTEX_WAIT, phase, at_most);
}

void wake_all(Mailbox& mailbox) {
  syscall(SYS_futex, &mailbox.phase, FUTEX_WAKE, std::numeric_limits<int>::max());
}

bool advance(Mailbox& mailbox, std::uint32_t from, std::uint32_t to) {
  if (!mailbox.phase.compare_exchange_strong(from, to)) return false;
  wake_all(mailbox);
  return true;
}

void advance_when_able(Peer& peer, std::uint32_t from, std::uint32_t to) {
  constexpr timespec nap{.tv_sec = 0, .tv_nsec = 10'000'000};
  const Instant deadline = steady_now() + std::chrono::seconds(2);
  Mailbox& mailbox = peer.directory().mailbox;
  for (std::uint32_t seen = from; !mailbox.phase.compare_exchange_strong(seen, to); seen = from) {
    if (seen == Mailbox::closed || !peer.alive() || steady_now() > deadline) refuse(ETIMEDOUT);
    sleep_while(mailbox, seen, &nap);
  }
}

}  // namespace

void perform_through_agent(const Access& access, Peer& peer) {
  Mailbox& mailbox = peer.directory().mailbox;
  for (std::uint32_t done = 0; done < access.bytes;) {
    const auto bytes =
        static_cast<std::uint32_t>(std::min<std::size_t>(access.bytes - done, mailbox.data.size()));
    advance_when_able(peer, Mailbox::vacant, Mailbox::claimed);
    mailbox.action = access.action;
    mailbox.key = access.key;
    mailbox.address = access.address + done;
    mailbox.bytes = bytes;
    mailbox.operand = access.operand;
    mailbox.swap = access.swap;
    if (access.action == Action::write)
      std::memcpy(mailbox.data.data(), access.local + done, bytes);
    advance(mailbox, Mailbox::claimed, Mailbox::asked);

    advance_when_able(peer, Mailbox::answered, Mailbox::claimed);
    const bool allowed = mailbox.allowed;
    if (allowed && access.action != Action::write)
      std::memcpy(access.local + done, mailbox.data.data(), bytes);
    advance(mailbox, Mailbox::claimed, Mailbox::vacant);
    if (!allowed) refuse(EFAULT);
    done += bytes;
  }
}

CopyAgent::CopyAgent(Directory& directory, const Copiers& copiers)
    : directory_(&directory), copiers_(&copiers), thread_([this] { serve(); }) {}

CopyAgent::~CopyAgent() {
  directory_->mailbox.phase = Mailbox::closed;
  wake_all(directory_->mailbox);
  thread_.join();
}

void CopyAgent::serve() {
  Mailbox& mailbox = directory_->mailbox;
  for (std::uint32_t phase = mailbox.phase; phase != Mailbox::closed; phase = mailbox.phase) {
    if (phase != Mailbox::asked) {
      sleep_while(mailbox, phase, nullptr);
      continue;
    }
    const Access access{.action = mailbox.action,
                        .key = mailbox.key,
                        .address = mailbox.address,
                        .bytes = mailbox.bytes,
                        .local = mailbox.data.data(),
                        .operand = mailbox.operand,
                        .swap = mailbox.swap};
    // The region may have gone since the sender checked it.
    const MrRecord& mr = directory_->mrs.at(slot_of(access.key));
    mailbox.allowed = access.bytes > 0 && access.bytes <= mailbox.data.size() &&
                      mr.allows(access.key, mr.pd, 0, access.address, access.bytes);
    try {
      if (mailbox.allowed) copiers_->perform(access);
    } catch (const std::exception&) {
      mailbox.allowed = false;
    }
    advance(mailbox, Mailbox::asked, Mailbox::answered);
  }
}

}  // namespace perftest::shm
