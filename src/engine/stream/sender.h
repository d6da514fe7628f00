#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/loop.h"
#include "engine/pacer.h"
#include "engine/stream/delivery_watch.h"
#include "engine/stream_config.h"
#include "stats/rate_meter.h"

namespace perftest {

// What the limit, the pacer and the credits leave to be posted now.
struct Allowance {
  std::uint64_t messages = 0;
  bool rest_is_due = false;  // The pacer will not pause again before the round ends.
};

// Builds and posts one kind of payload, and takes its completions. Each call handles a whole batch.
class Transmitter : boost::noncopyable {
 public:
  virtual ~Transmitter() = default;

  // Each of these two returns a count of messages, and does not wait.
  virtual std::uint64_t collect() = 0;
  virtual std::uint64_t post(Allowance allowance) = 0;
  // The time is up. From now on it posts only what the stream needs for a clean end.
  virtual void close() = 0;
  // Nothing has been completed or posted since a poll before `now`.
  virtual void idle(Ticks /*now*/) {}

  [[nodiscard]] virtual bool has_posted_all() const = 0;
  // True if a signalled message is in flight.
  [[nodiscard]] virtual bool awaits_completion() const = 0;
  // True while messages that have completed are still on their way out of this host.
  [[nodiscard]] virtual bool is_flushing(Ticks /*now*/) { return false; }
  // True if it may be waiting for something that raises no completion event.
  [[nodiscard]] virtual bool waits_without_event() const { return false; }

  [[nodiscard]] virtual std::vector<std::uint64_t> posted_by_qp() const { return {}; }
  [[nodiscard]] virtual std::uint64_t completed_on_second_half() const { return 0; }
};

// The sending half of a stream. It decides how much may be posted, and keeps the account of what
// was posted and completed.
class Sender {
 public:
  // `messages` is the count over all QPs, if the round is counted.
  Sender(const LoopContext& context, const StreamConfig& config, std::uint64_t messages,
         std::unique_ptr<Transmitter> transmitter);

  // Its messages will show in neither the progress nor the series.
  void mark_as_warm_up() { is_warm_up_ = true; }

  void begin();
  [[nodiscard]] bool has_begun() const { return has_begun_; }
  // Polls once and posts. False if nothing happened.
  bool step();
  // Polls once, and posts nothing.
  bool collect();
  // Nothing had happened by this time.
  void idle(Ticks now);
  [[nodiscard]] Ticks wake_at(Ticks now) const;

  void next_period();
  // Ends the round as if its time were up.
  void close();
  [[nodiscard]] bool finished() const { return is_finished_; }
  [[nodiscard]] Count count(Ticks origin) const;

 private:
  void observe(Ticks now);
  [[nodiscard]] Allowance allowance();
  void conclude();

  LoopContext context_;
  StreamConfig config_;
  std::unique_ptr<Transmitter> transmitter_;
  Limit limit_;
  std::optional<Pacer> pacer_;
  std::optional<DeliveryWatch> delivery_;
  RateMeter meter_;

  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t completed_at_close_ = 0;
  bool is_throttled_ = false;
  bool is_warm_up_ = false;
  bool has_begun_ = false;
  bool is_closed_ = false;
  bool was_flushing_ = false;
  bool is_finished_ = false;
};

}  // namespace perftest
