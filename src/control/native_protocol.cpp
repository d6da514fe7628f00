#include <fmt/format.h>

#include <array>
#include <utility>

#include "control/control_protocol.h"
#include "control/message_channel.h"

namespace perftest {
namespace {

// Of these round trips, the quickest gives the difference between the two clocks.
constexpr int time_probes = 5;

class NativeProtocol final : public ControlProtocol {
 public:
  NativeProtocol(Channel channel, const ControlContext& control_context)
      : control_context_(control_context),
        local_address_(channel.local_address()),
        remote_address_(channel.remote_address()),
        messages_(std::move(channel), control_context) {}

  [[nodiscard]] std::optional<SocketAddress> local_address() const override {
    return local_address_;
  }

  [[nodiscard]] std::optional<SocketAddress> remote_address() const override {
    return remote_address_;
  }

  std::optional<std::string> tool_wanted() override {
    theirs_ = messages_.collect<message::Hello>().info;
    return theirs_->offer.tool;
  }

  PeerInfo exchange_hellos(const PeerInfo& own) override {
    messages_.send(message::Hello{own});
    return theirs_ ? *std::exchange(theirs_, std::nullopt)
                   : messages_.collect<message::Hello>().info;
  }

  void agree(const Plan& plan, Offer& /*theirs*/) override {
    workload_ = plan.measured().workload;
    role_ = plan.measured().role;
  }

  std::vector<QpAddress> exchange_addresses(std::span<const QpAddress> own) override {
    auto theirs = exchange(message::QpAddresses{{own.begin(), own.end()}}).each;
    if (theirs.size() != own.size())
      throw bad_message(fmt::format("{} queue pairs for our {}", theirs.size(), own.size()));
    return theirs;
  }

  void synchronise() override { exchange(message::Connected{}); }

  std::vector<QpAddress> connected() override {
    synchronise();
    return {};
  }

  Instant ready(Step step) override {
    for (Progress& progress : control_context_.progress_set->each())
      progress.set_peer_sent(std::nullopt);
    const std::uint32_t size = workload_.sizes.at(step.size_index);
    messages_.send_ready(size);
    if (const std::uint32_t theirs = messages_.collect<message::Ready>().size_bytes; theirs != size)
      throw bad_message(fmt::format("it is ready for {} bytes, not {}", theirs, size));
    if (!workload_.bidirectional) return steady_now();
    return role_.side == Side::client ? propose_start() : await_start();
  }

  void done_sending(const std::vector<std::uint64_t>& by_thread) override {
    messages_.send(message::Done{by_thread});
  }

  void send_frame_end(const FrameEnd& own) override { messages_.send(own); }
  FrameEnd await_frame_end() override { return messages_.collect<FrameEnd>(); }

  std::optional<Trial> agree_on_trial(const std::optional<Trial>& own) override {
    if (role_.drives) {
      messages_.send(message::NextTrial{own});
      return own;
    }
    const auto theirs = messages_.collect<message::NextTrial>().trial;
    if (theirs && theirs->duration > workload_.timing->duration)
      throw bad_message("a trial that is longer than the test's duration");
    return theirs;
  }

  void send_probe(const AddressProbe& probe) override { messages_.send(probe); }
  std::optional<AddressProbe> await_probe(Duration wait) override {
    return messages_.try_collect<AddressProbe>(wait);
  }

  // A passive side has no counts unless it watched for writes, and sending any would only disturb
  // the peer's loop.
  SideCounts exchange_counts(Step /*step*/, const SideCounts& own) override {
    tell_if_stopped();
    if (!role_.passive() || workload_.watches_writes) messages_.send(message::Results{own});
    if (role_.drives && !workload_.both_run_loops() && !workload_.watches_writes) return {};
    try {
      return messages_.collect<message::Results>().side_counts;
    } catch (const Error& problem) {
      control_context_.stop->raise(problem);
    }
    tell_if_stopped();
    const auto results = messages_.try_collect<message::Results>();
    return results ? results->side_counts : SideCounts{.partial = true};
  }

  void end_endless_run(const SideCounts& /*own*/) override {
    const Stop& stop = *control_context_.stop;
    std::array raised{pollfd{.fd = stop.descriptor(), .events = POLLIN}};
    await_any(raised, std::nullopt);
    tell_if_stopped();
  }

  // The peer must hear of a normal end before our QPs are destroyed, or its loop would fail first.
  Closing close_after_stop(const Closing& own) override {
    messages_.send(message::Close{own.conditions, own.failure});
    const auto theirs = messages_.try_collect<message::Close>(std::chrono::seconds(3));
    if (!theirs) {
      // A peer that was only stopped reads both of our verdicts when it resumes.
      messages_.send(message::Close{own.conditions, "it waited 3 s for this side's verdict"});
      return {.failure = "it gave no verdict at the end, so it may have been stopped or killed"};
    }
    const auto last = messages_.try_collect<message::Close>({}).value_or(*theirs);
    return {last.conditions, last.failure};
  }

  Closing close(const Closing& own) override {
    auto [conditions, failure] = exchange(message::Close{own.conditions, own.failure});
    return {std::move(conditions), std::move(failure)};
  }

  std::optional<PathProbeReport> exchange_probe_reports(const PathProbeReport& own) override {
    messages_.send(own);
    return messages_.try_collect<PathProbeReport>();
  }

  [[nodiscard]] std::optional<Error> absence() const override { return messages_.absence(); }

  void abort(const Error& reason) override {
    if (std::exchange(aborted_, true) || messages_.peer_has_aborted()) return;
    messages_.send(message::Abort{.what = reason.what(),
                                  .fix = reason.fix(),
                                  .is_good_end = control_context_.stop->is_good_end(),
                                  .is_on_path = reason.is_on_path(),
                                  .is_unsupported = reason.is_unsupported()});
  }

  [[nodiscard]] int watched() const override { return messages_.watched(); }
  void poll_peer() override { messages_.poll_peer(); }

 private:
  template <class Message>
  Message exchange(const Message& own) {
    messages_.send(own);
    return messages_.collect<Message>();
  }

  void tell_if_stopped() {
    if (const auto reason = control_context_.stop->reason()) abort(*reason);
  }

  // The sides agree on a start time, since two directions add up only if they overlap. A barrier
  // alone leaves the sides further apart than a short run lasts.
  Instant propose_start() {
    Duration quickest = Duration::max();
    Duration server_is_ahead{};
    for (int probe = 0; probe < time_probes; ++probe) {
      const Instant asked = steady_now();
      const Duration theirs = exchange(message::Time{}).now;
      const Duration round_trip = steady_now() - asked;
      if (round_trip >= quickest) continue;
      quickest = round_trip;
      server_is_ahead = theirs - (asked + round_trip / 2).time_since_epoch();
    }
    const Instant start = steady_now() + quickest + std::chrono::milliseconds(2);
    messages_.send(message::Start{start.time_since_epoch() + server_is_ahead});
    return start;
  }

  Instant await_start() {
    for (int probe = 0; probe < time_probes; ++probe) {
      static_cast<void>(messages_.collect<message::Time>());
      messages_.send(message::Time{steady_now().time_since_epoch()});
    }
    const Instant start(messages_.collect<message::Start>().at);
    if (start > steady_now() + std::chrono::seconds(2)) throw bad_message("a start far ahead");
    return start;
  }

  ControlContext control_context_;
  std::optional<SocketAddress> local_address_;
  std::optional<SocketAddress> remote_address_;
  MessageChannel messages_;
  std::optional<PeerInfo> theirs_;
  Workload workload_;
  Role role_;
  bool aborted_ = false;
};

}  // namespace

std::unique_ptr<ControlProtocol> native_protocol(Channel channel,
                                                 const ControlContext& control_context) {
  return std::make_unique<NativeProtocol>(std::move(channel), control_context);
}

}  // namespace perftest
