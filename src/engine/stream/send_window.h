#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>

#include "engine/queue.h"
#include "engine/stream_config.h"

namespace perftest {

// How far one QP's sending has come.
struct SendWindow {
  std::uint32_t qp = 0;
  std::uint32_t until_signal = 1;  // The next signalled message is the last of so many.
  std::uint64_t room = 0;
  std::uint64_t posted = 0;
  std::uint64_t end = 0;
  bool is_ready = false;  // It is on the transmitter's list of QPs that have room.
};

// A completion's id holds its QP, and above that a value that the payload chooses.
[[nodiscard]] constexpr std::uint64_t send_id(std::uint32_t qp, std::uint64_t value) {
  return (value << 32U) | qp;
}

// The content of a stream's messages.
class SendPayload : boost::noncopyable {
 public:
  virtual ~SendPayload() = default;

  // Posts the next `count` messages of the window, and returns how many the queue took. Of the
  // window, it changes only `until_signal`.
  virtual std::uint64_t post(SendWindow& window, std::uint64_t count) = 0;
};

// Posts any messages in lists. `op_of` gives the `SendOp` for a message's number, and `value_of`
// the value in its id, from that number and from how many messages its completion stands for.
template <SendQueue S>
std::uint64_t post_each(S& queue, SendWindow& window, std::uint64_t count, const SendConfig& config,
                        const auto& op_of, const auto& value_of) {
  std::uint64_t number = window.posted;
  for (const std::uint64_t end = number + count; number != end;) {
    auto&& list = queue.start();
    bool is_taken = true;
    for (std::uint32_t listed = 0; is_taken && listed != config.list && number != end; ++listed) {
      const bool is_signalled = window.until_signal == 1 || number + 1 == window.end;
      queue.set_id(
          send_id(window.qp, value_of(number, config.signal_every - window.until_signal + 1)));
      queue.set_signalled(is_signalled);
      SendOp op = op_of(number);
      op.has_more = listed + 1 != config.list && number + 1 != end;
      is_taken = list.post(op);
      if (!is_taken) break;
      window.until_signal = is_signalled ? config.signal_every : window.until_signal - 1;
      ++number;
    }
    list.commit();
    if (!is_taken) break;
  }
  return number - window.posted;
}

}  // namespace perftest
