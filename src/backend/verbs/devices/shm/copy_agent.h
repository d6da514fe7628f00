#pragma once

#include <cstdint>
#include <thread>

#include "backend/verbs/devices/shm/access.h"
#include "backend/verbs/devices/shm/copiers.h"
#include "backend/verbs/devices/shm/peer.h"

namespace perftest::shm {

// Asks the peer's CopyAgent to perform the access. Throws if the peer does not answer.
void perform_through_agent(const Access& access, Peer& peer);

// The thread that serves this context's mailbox, once it has memory that cannot be shared.
class CopyAgent {
 public:
  CopyAgent(Directory& directory, const Copiers& copiers);
  CopyAgent(const CopyAgent&) = delete;
  CopyAgent& operator=(const CopyAgent&) = delete;
  ~CopyAgent();

 private:
  void serve();

  Directory* directory_;
  const Copiers* copiers_;
  std::thread thread_;
};

}  // namespace perftest::shm
