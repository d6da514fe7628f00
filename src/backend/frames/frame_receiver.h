#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/frames/wire.h"
#include "loops/arrival_meter.h"
#include "loops/arrival_reporter.h"
#include "stats/running_time.h"

namespace perftest {

// The receiving half of a stream of frames, for a `Pump`. As a forwarder or as the server of timed
// bursts, it also answers.
class FrameReceiver {
 public:
  FrameReceiver(const LoopContext& context, const StreamConfig& round);

  // Otherwise it waits for its first frame without a deadline.
  void expect_from(Ticks start);
  bool step();
  void idle(Ticks now);
  void next_period();
  [[nodiscard]] bool finished() const { return finished_; }

  [[nodiscard]] const RxState& rx_state() const { return rx_state_; }
  // The peer's stream ended well before this side's timed window would have.
  [[nodiscard]] bool was_cut_short() const;
  [[nodiscard]] Count count(Ticks origin) const;
  // Those that the peer sent before this side listened, which are no part of its run.
  [[nodiscard]] std::uint64_t frames_before_joining() const {
    return has_joined_late_ ? rx_state_.first() : 0;
  }
  // In an endless run: when the frames stopped, if the peer has announced no end.
  [[nodiscard]] std::optional<double> stopped_at() const;
  // A forwarder's frames may differ, and this is their mean.
  [[nodiscard]] std::uint32_t size_bytes() const;

 private:
  enum class Answer : std::uint8_t { none, reply, reflection };

  bool admit(std::span<const ibv_wc> arrivals);
  // False if it has emptied the queue.
  bool take(std::span<const ibv_wc> arrivals);
  // A poll has emptied the queue since `time`.
  void note_quiet(Ticks time);
  void count_arrivals(Ticks now, bool emptied);
  void answer(const Arrival& arrival, RxState::Entry entry);
  void settle_start();
  // How long the peer took to send the frames before the first that came.
  [[nodiscard]] double seconds_before_first() const;
  [[nodiscard]] bool own_time_is_up(Ticks now) const;
  void end_by_own_clock();
  void judge_silence(Ticks now);

  LoopContext context_;
  StreamConfig round_;
  Wire* wire_;
  Answer answer_ = Answer::none;
  RxState rx_state_;
  ArrivalMeter meter_;
  ArrivalMeter whole_run_;  // for a timed run that is cut short
  // For a counted run with -b: the latest time known to be before every counted frame.
  std::optional<Ticks> quiet_at_;
  Ticks first_heard_ = Ticks::never();
  Ticks last_counted_;
  bool ends_by_own_clock_;
  std::uint64_t bytes_ = 0;
  std::uint32_t since_reply_ = 0;
  RunningTime running_;
  std::optional<Ticks> last_heard_;  // By that clock.
  Ticks longest_silence_;
  bool has_fallen_silent_ = false;
  std::optional<ArrivalReporter> reporter_;
  Ticks listening_since_;
  bool has_settled_start_ = false;
  bool has_joined_late_ = false;
  std::uint64_t metered_ = 0;
  Ticks last_reading_;
  bool finished_ = false;
  std::vector<ibv_wc> completions_;
};

}  // namespace perftest
