#include <fmt/format.h>

#include <array>
#include <numeric>

#include "control/dialect.h"
#include "control/mailroom.h"

namespace perftest {
namespace {

// Of these round trips, the quickest gives the difference between the two clocks.
constexpr int time_probes = 5;

class NativeDialect final : public Dialect {
 public:
  NativeDialect(Channel channel, const Conversation& conversation)
      : conversation_(conversation),
        local_address_(channel.local_address()),
        mailroom_(std::move(channel), conversation) {}

  [[nodiscard]] std::optional<SocketAddress> local_address() const override {
    return local_address_;
  }

  std::optional<std::string> tool_wanted() override {
    theirs_ = mailroom_.collect<message::Hello>().introduction;
    return theirs_->offer.tool;
  }

  Introduction introduce(const Introduction& own) override {
    mailroom_.send(message::Hello{own});
    return theirs_ ? *theirs_ : mailroom_.collect<message::Hello>().introduction;
  }

  void agree(const Plan& plan, Offer& /*theirs*/) override {
    workload_ = plan.workload;
    role_ = plan.role;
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
    for (Pulse& pulse : conversation_.pulses->each()) pulse.set_peer_sent(std::nullopt);
    const std::uint32_t size = workload_.sizes.at(step.size_index);
    mailroom_.send_ready(size);
    if (const std::uint32_t theirs = mailroom_.collect<message::Ready>().size_bytes; theirs != size)
      throw bad_message(fmt::format("it is ready for {} bytes, not {}", theirs, size));
    if (!workload_.bidirectional) return steady_now();
    return role_.side == Side::client ? propose_start() : await_start();
  }

  void done_sending(const std::vector<std::uint64_t>& by_thread) override {
    mailroom_.send(message::Done{std::reduce(by_thread.begin(), by_thread.end()), by_thread});
  }

  void send_probe(const Probe& probe) override { mailroom_.send(probe); }
  std::optional<Probe> await_probe(Duration wait) override {
    return mailroom_.salvage<Probe>(wait);
  }

  // Unless it has watched for writes, a passive side has no tally, and sending one would only
  // disturb the peer's loop.
  Tally exchange_tallies(Step /*step*/, const Tally& own) override {
    tell_if_stopped();
    if (!role_.passive() || workload_.watches_writes) mailroom_.send(message::Results{own});
    if (role_.drives && !workload_.both_run_loops() && !workload_.watches_writes) return {};
    try {
      return mailroom_.collect<message::Results>().tally;
    } catch (const Error& problem) {
      conversation_.stop->raise(problem);
    }
    tell_if_stopped();
    const auto results = mailroom_.salvage<message::Results>();
    return results ? results->tally : Tally{.partial = true};
  }

  void end_endless_run(const Tally& /*own*/) override {
    const Stop& stop = *conversation_.stop;
    std::array raised{pollfd{.fd = stop.descriptor(), .events = POLLIN}};
    await_any(raised, std::nullopt);
    tell_if_stopped();
  }

  // The peer must have heard of a good end before our QPs go, or its loop would fail first.
  Closing close_after_stop(const Closing& own) override {
    mailroom_.send(message::Close{own.conditions, own.failure});
    const auto theirs = mailroom_.salvage<message::Close>();
    return theirs ? Closing{theirs->conditions, theirs->failure} : Closing{};
  }

  Closing close(const Closing& own) override {
    auto [conditions, failure] = exchange(message::Close{own.conditions, own.failure});
    return {std::move(conditions), std::move(failure)};
  }

  std::optional<Sounding> trade(const Sounding& own) override {
    mailroom_.send(own);
    return mailroom_.salvage<Sounding>();
  }

  [[nodiscard]] std::optional<Error> absence() const override { return mailroom_.absence(); }

  void abort(const Error& reason) override {
    if (std::exchange(aborted_, true) || mailroom_.peer_has_aborted()) return;
    mailroom_.send(message::Abort{.what = reason.what(),
                                  .fix = reason.fix(),
                                  .is_good_end = conversation_.stop->is_good_end(),
                                  .is_on_path = reason.is_on_path(),
                                  .is_unsupported = reason.is_unsupported()});
  }

  [[nodiscard]] int watched() const override { return mailroom_.watched(); }
  void attend() override { mailroom_.attend(); }

 private:
  template <class Message>
  Message exchange(const Message& own) {
    mailroom_.send(own);
    return mailroom_.collect<Message>();
  }

  void tell_if_stopped() {
    if (const auto reason = conversation_.stop->reason()) abort(*reason);
  }

  // Two directions add up only if they run at the same time, and a barrier alone leaves the sides
  // further apart than a short run lasts.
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
    mailroom_.send(message::Start{start.time_since_epoch() + server_is_ahead});
    return start;
  }

  Instant await_start() {
    for (int probe = 0; probe < time_probes; ++probe) {
      static_cast<void>(mailroom_.collect<message::Time>());
      mailroom_.send(message::Time{steady_now().time_since_epoch()});
    }
    const Instant start(mailroom_.collect<message::Start>().at);
    if (start > steady_now() + std::chrono::seconds(2)) throw bad_message("a start far ahead");
    return start;
  }

  Conversation conversation_;
  std::optional<SocketAddress> local_address_;
  Mailroom mailroom_;
  std::optional<Introduction> theirs_;
  Workload workload_;
  Role role_;
  bool aborted_ = false;
};

}  // namespace

std::unique_ptr<Dialect> native_dialect(Channel channel, const Conversation& conversation) {
  return std::make_unique<NativeDialect>(std::move(channel), conversation);
}

}  // namespace perftest
