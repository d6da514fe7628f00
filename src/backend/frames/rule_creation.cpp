#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "backend/frames/frame_loops.h"
#include "engine/samples.h"

namespace perftest {
namespace {

// The loop of raw_ethernet_fs_rate. A sample is one call that creates a rule. Removal is not timed.
class RuleCreation final : public Loop {
 public:
  RuleCreation(FramePort& port, const LoopContext& context, const StreamConfig& config)
      : port_(&port),
        context_(context),
        config_(config),
        most_at_once_(config.timing ? std::min(most_timed_rules, distinct_rules(port.raw.headers))
                                    : config.iterations),
        samples_(config.requests.keeps_samples ? config.iterations : 0) {
    port.steering.reserve(most_at_once_);
  }

  void run(Ticks start) override {
    const Clock& clock = *context_.clock;
    Steering& steering = port_->steering;
    Limit limit(config_.iterations, config_.timing, clock.rate());
    limit.start_clock(start);
    const auto [opens_at, closes_at, ends_at] = limit.edges();

    for (std::uint64_t number = 0, created = 0; !context_.stop->raised(); ++number) {
      if (number == most_at_once_) {
        if (!limit.is_timed()) return;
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

  void drain() override {}
  [[nodiscard]] SideCounts counts() const override { return {}; }

  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& /*remote*/) override {
    Measurement result{.latency = samples_.take(LatencyKind::round_trip, context_.clock->rate()),
                       .partial = local.partial};
    if (!result.latency) return result.partial ? std::nullopt : std::optional(result);
    result.messages = result.latency->samples.count();
    result.seconds = context_.clock->rate().seconds({result.latency->samples.sum()});
    if (result.seconds > 0)
      result.messages_per_second = static_cast<double>(result.messages) / *result.seconds;
    return result;
  }

 private:
  FramePort* port_;
  LoopContext context_;
  StreamConfig config_;
  std::uint64_t most_at_once_;
  Samples samples_;
};

}  // namespace

std::unique_ptr<Loop> rule_creation(FramePort& port, const LoopContext& context,
                                    const StreamConfig& config) {
  return std::make_unique<RuleCreation>(port, context, config);
}

}  // namespace perftest
