#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "backend/frames/wire.h"
#include "stats/samples.h"

namespace perftest {
namespace {

// raw_ethernet_fs_rate. A sample is one call that creates a rule; removal is not timed.
class RuleCreation final : public Loop {
 public:
  RuleCreation(const LoopContext& context, const StreamConfig& round)
      : context_(context),
        round_(round),
        most_at_once_(round.timing
                          ? std::min(most_timed_rules, distinct_rules(context.wire->raw.headers))
                          : round.iterations),
        samples_(0, round.keeps_samples ? round.iterations : 0) {
    context.wire->steering.reserve(most_at_once_);
  }

  void lead(Ticks start) override {
    const Clock& clock = *context_.clock;
    Steering& steering = context_.wire->steering;
    const auto& timing = round_.timing;
    const Ticks opens_at = timing ? start + clock.rate().ticks(timing->margin) : Ticks{};
    const Ticks closes_at =
        timing ? start + clock.rate().ticks(timing->duration - timing->margin) : Ticks::never();
    const Ticks ends_at = timing ? start + clock.rate().ticks(timing->duration) : Ticks::never();

    for (std::uint64_t number = 0, created = 0; !context_.stop->raised(); ++number) {
      if (number == most_at_once_) {
        if (!timing) return;
        steering.remove_rules();
        number = 0;
      }
      Rule rule = distinct_rule(steering.match(), number);
      const Ticks before = clock.now();
      steering.add(rule);
      const Ticks after = clock.now();
      samples_.record(after - before, after >= opens_at && before < closes_at);
      context_.progress->show_sent(++created);
      context_.series->observe(after, created);
      if (after >= ends_at) return;
    }
  }

  void follow() override {}
  [[nodiscard]] SideCounts side_counts() const override { return {}; }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& /*remote*/) override {
    Measurement row{.latency = samples_.take(LatencyKind::round_trip, context_.clock->rate()),
                    .partial = local.partial};
    if (!row.latency) return row.partial ? std::nullopt : std::optional(row);
    row.messages = row.latency->samples.count();
    row.seconds = context_.clock->rate().seconds({row.latency->samples.sum()});
    if (row.seconds > 0) row.messages_per_second = static_cast<double>(row.messages) / *row.seconds;
    return row;
  }

 private:
  LoopContext context_;
  StreamConfig round_;
  std::uint64_t most_at_once_;
  Samples samples_;
};

}  // namespace

std::unique_ptr<Loop> rule_creation(const LoopContext& context, const StreamConfig& round) {
  return std::make_unique<RuleCreation>(context, round);
}

}  // namespace perftest
