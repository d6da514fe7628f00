#pragma once

#include <atomic>
#include <future>
#include <latch>
#include <mutex>
#include <optional>
#include <string>

#include "control/tcp.h"
#include "options/options.h"
#include "result/cluster/faults.h"

namespace perftest {

// Where this rank's ends wait, connected, until every pair of the round is.
struct Barrier {
  std::latch arrivals;
  std::shared_future<void> signal;
};

// How a client reaches the server of its pair, and shows that it is that server's partner.
struct ServerTicket {
  std::uint16_t port = 0;  // 0 if the server cannot listen.
  std::string password;
};

enum class Stage : std::uint8_t { setting_up, connected, judged };

// One end of one pair. A server listens from when it is made.
class PairEnd {
 public:
  PairEnd(Options options, Side side);

  [[nodiscard]] Side side() const { return side_; }
  // Of a server.
  [[nodiscard]] ServerTicket ticket_for_client() const;
  // It arrives at the line once, whatever happens. The thread is placed near the device, and so
  // should be a new one.
  [[nodiscard]] PairResult run(const std::string& server, const ServerTicket& ticket,
                               Barrier& line) noexcept;

  // These are for another thread, while it runs.
  void stop(const Error& reason);
  [[nodiscard]] bool is_connected() const { return stage_ != Stage::setting_up; }
  // Only its last steps are left, so it is stuck if it takes long to return.
  [[nodiscard]] bool is_ending() const;

 private:
  void share(Stop* stop);

  Options options_;
  Side side_;
  Control control_;
  std::optional<TcpListener> listener_;
  std::optional<Error> closed_;
  mutable std::mutex mutex_;
  Stop* stop_ = nullptr;
  std::atomic<Stage> stage_ = Stage::setting_up;
};

}  // namespace perftest
