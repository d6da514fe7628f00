#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "loops/delivery_watch.h"
#include "loops/pacer.h"
#include "loops/traffic.h"
#include "stats/rate_meter.h"

namespace perftest {

// The sending half of a stream: it keeps every QP's queue full.
class Sender {
 public:
  Sender(const LoopContext& context, const StreamConfig& round);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  virtual ~Sender() = default;

  void begin();
  // Polls once and refills. False if nothing had completed.
  virtual bool step() = 0;
  // Nothing had completed at this time.
  void idle(Ticks now) { observe(now); }

  void next_period();
  // After a timed round: ends each QP's last group, so that all it holds will complete. True once
  // it has.
  [[nodiscard]] virtual bool drain() = 0;
  [[nodiscard]] bool finished() const;
  [[nodiscard]] Count count(Ticks origin) const;

 protected:
  virtual void fill() = 0;

  // Before the posts that the completions make room for.
  void observe(Ticks now) {
    const Mark mark{.time = now, .messages = completed_};
    meter_.observe(mark);
    context_.series->observe(now, completed_);
    meter_.may_open(mark, posted_);
    if (delivery_) [[unlikely]]
      watch_delivery(now);
    if (posting_ && meter_.is_over(now)) [[unlikely]] {
      period_is_over_ = posting_ = round_.endless;
      completed_at_deadline_ = completed_;
    }
  }

  // The window of a counted run lasts until its last burst has had its time.
  void await_pace(Ticks now);

  LoopContext context_;
  RateMeter meter_;
  std::optional<Pacer> pacer_;
  std::optional<DeliveryWatch> delivery_;
  StreamConfig round_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  bool posting_ = true;
  // Under a rate limit or credits, room in a queue is not enough.
  bool is_gated_;
  std::uint64_t total_;

 private:
  void watch_delivery(Ticks now);
  [[nodiscard]] virtual bool awaits_completion() const = 0;
  [[nodiscard]] virtual std::vector<std::uint64_t> posted_on_each() const = 0;

  bool awaits_pace_;
  bool period_is_over_ = false;
  std::uint64_t completed_at_deadline_ = 0;
};

[[nodiscard]] std::unique_ptr<Sender> make_sender(const LoopContext& context,
                                                  const StreamConfig& round);

}  // namespace perftest
