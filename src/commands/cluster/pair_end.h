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

// This rank's ends wait here until every pair of the round is connected.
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

// The client or the server of one pair. A server starts to listen in the constructor.
class PairEnd {
 public:
  PairEnd(Options options, Side side);

  [[nodiscard]] Side side() const { return side_; }
  // Only a server has a ticket to give.
  [[nodiscard]] ServerTicket ticket_for_client() const;
  // Arrives at the barrier exactly once, even on failure. Call it on a new thread, because it pins
  // the calling thread near the device.
  [[nodiscard]] PairResult run(const std::string& server, const ServerTicket& ticket,
                               Barrier& line) noexcept;

  // Another thread may call `stop`, `is_connected` and `is_ending` during `run`.
  void stop(const Error& reason);
  [[nodiscard]] bool is_connected() const { return stage_ != Stage::setting_up; }
  // True once only the last steps are left, so that a long wait means that `run` is stuck.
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
