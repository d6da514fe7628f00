#pragma once

#include <cstdint>
#include <thread>

#include "devices/shm/peer.h"

namespace perftest::shm {

// One access to a region whose key and bounds have been checked.
struct Access {
  Mailbox::Action action;
  std::uint32_t key;
  std::uint64_t address;
  std::uint32_t bytes;
  std::byte* local;  // the data to write, or the place for the answer
  std::uint64_t operand = 0;
  std::uint64_t swap = 0;
};

// Does it to memory that this process has mapped at `target`.
void perform(const Access& access, std::byte* target);

// Has the peer's agent do it. Throws if the peer does not answer.
void perform_through_agent(const Access& access, Peer& peer);

// The thread that serves this context's mailbox, once it has memory that cannot be shared.
class CopyAgent {
 public:
  explicit CopyAgent(Directory& directory);
  CopyAgent(const CopyAgent&) = delete;
  CopyAgent& operator=(const CopyAgent&) = delete;
  ~CopyAgent();

 private:
  void serve();

  Directory* directory_;
  std::thread thread_;
};

}  // namespace perftest::shm
