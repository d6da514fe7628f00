#pragma once

#include <future>
#include <latch>
#include <optional>
#include <string>

#include "analysis/culprits.h"
#include "control/tcp.h"

namespace perftest {

// Where this rank's ends wait, connected, until every pair of the round is.
struct StartLine {
  std::latch arrivals;
  std::shared_future<void> signal;
};

// How a client reaches the server of its pair, and shows that it is that server's partner.
struct Invitation {
  std::uint16_t port = 0;  // 0 if the server cannot listen.
  std::string password;
};

// One end of one pair. A server listens from when it is made.
class PairEnd {
 public:
  PairEnd(Request request, Side side);

  [[nodiscard]] Side side() const { return side_; }
  // Of a server.
  [[nodiscard]] Invitation invite() const;
  // It arrives at the line once, whatever happens. The thread is placed near the device, and so
  // should be a new one.
  [[nodiscard]] PairResult run(const std::string& server, const Invitation& invitation,
                               StartLine& line) noexcept;

 private:
  Request request_;
  Side side_;
  Control control_;
  std::optional<Listener> door_;
  std::optional<Error> closed_;
};

}  // namespace perftest
