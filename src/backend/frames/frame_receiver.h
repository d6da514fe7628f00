#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/frames/frame_port.h"
#include "backend/frames/steady_reader.h"
#include "engine/stream/receiver.h"

namespace perftest {

// Receives a stream of frames, and learns from their tags when it is over. As a forwarder, or as
// the server of a request loop, it also answers them.
class FrameReceiver final : public Receiver {
 public:
  FrameReceiver(FramePort& port, const LoopContext& context, const StreamConfig& config);

  void expect_from(Ticks start) override;
  bool step() override;
  void idle(Ticks now) override;
  [[nodiscard]] bool has_begun() const override { return rx_state_.has_begun(); }
  void conclude() override;
  void add_to(SideCounts& counts, Ticks origin) const override;

  [[nodiscard]] const RxState& rx_state() const { return rx_state_; }
  // The peer sent so many frames before this side listened. They are no part of the round.
  [[nodiscard]] std::uint64_t frames_before_joining() const {
    return has_joined_late_ ? rx_state_.first() : 0;
  }

 private:
  enum class Response : std::uint8_t { none, reply, reflection };

  // True if the peer's stream ended well before this side's timed span would have.
  [[nodiscard]] bool was_cut_short() const;
  [[nodiscard]] Count count(Ticks origin) const;
  // In an endless round, this is when the frames stopped, if the peer has announced no end.
  [[nodiscard]] std::optional<double> stopped_at() const;
  // A forwarder's frames may differ in size, and this is their mean.
  [[nodiscard]] std::uint32_t size_bytes() const;

  bool admit(std::span<const ibv_wc> arrivals, Ticks now);
  bool admit_one(const RecvDone& completion, std::uint32_t arrival_ns);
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

  FramePort* port_;
  Response response_ = Response::none;
  RxState rx_state_;
  ArrivalMeter whole_run_;  // This is for a timed round that is cut short.
  // In a counted round with -b, this is the latest time known to be before every counted frame.
  std::optional<Ticks> quiet_at_;
  Ticks first_heard_ = Ticks::never();
  Ticks last_counted_;
  std::uint64_t bytes_ = 0;
  std::uint32_t since_reply_ = 0;
  std::optional<Ticks> last_heard_;  // This is by `running_`.
  Ticks longest_silence_;
  bool has_fallen_silent_ = false;
  Ticks listening_since_;
  bool has_arrival_times_;
  std::optional<SteadyReader> steady_;
  std::vector<std::uint64_t> answers_;  // These were sent on each flow, in any warm-up too.
  bool has_settled_start_ = false;
  bool has_joined_late_ = false;
  std::uint64_t metered_ = 0;
  Ticks last_reading_;
};

}  // namespace perftest
