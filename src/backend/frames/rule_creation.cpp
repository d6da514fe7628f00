#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>

#include "backend/frames/frame_loops.h"
#include "engine/samples.h"
#include "stats/flow_histograms.h"

namespace perftest {
namespace {

// The costs are kept for tables of up to 16 rules, up to 32, up to 64 and so on.
constexpr unsigned first_fill_bits = 4;

std::uint32_t fill_of(std::uint64_t rules_before) {
  return static_cast<std::uint32_t>(std::bit_width(rules_before >> first_fill_bits));
}

// The loop of raw_ethernet_fs_rate. A sample is one call that creates a rule. The calls that delete
// them, the newest first, are timed apart.
class RuleCreation final : public Loop {
 public:
  RuleCreation(FramePort& port, const LoopContext& context, const StreamConfig& config)
      : port_(&port),
        context_(context),
        config_(config),
        most_at_once_(config.timing ? std::min(most_timed_rules, distinct_rules(port.raw.headers))
                                    : config.iterations),
        samples_(config.requests.keeps_samples ? config.iterations : 0),
        creations_by_fill_(fill_of(most_at_once_) + 1),
        deletions_by_fill_(fill_of(most_at_once_) + 1) {
    port.steering.reserve(most_at_once_);
  }

  void run(Ticks start) override {
    const Clock& clock = *context_.clock;
    Steering& steering = port_->steering;
    Limit limit(config_.iterations, config_.timing, clock.rate());
    limit.start_clock(start);
    const auto [opens_at, closes_at, ends_at] = limit.edges();

    for (std::uint64_t created = 0; !context_.stop->raised();) {
      if (steering.rules() == most_at_once_) {
        if (!limit.is_timed()) return;
        delete_rules();
      }
      const std::uint64_t number = steering.rules();
      Rule rule = distinct_rule(steering.match(), number);
      const Ticks before = clock.now();
      steering.add(rule);
      const Ticks after = clock.now();
      samples_.record(after - before, after >= opens_at && before < closes_at);
      creations_by_fill_.record(fill_of(number), (after - before).count);
      most_rules_ = std::max(most_rules_, number + 1);
      context_.progress->show_sent(++created);
      context_.series->observe(after, created);
      if (after >= ends_at) return;
    }
  }

  void drain() override {
    if (!port_->raw.keeps_rules) delete_rules();
  }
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
    result.rule_costs = std::make_shared<RuleCosts>(costs(*result.latency));
    return result;
  }

 private:
  void delete_rules() {
    for (Steering& steering = port_->steering; steering.rules() > 0;) {
      const Ticks before = context_.clock->now();
      steering.remove_last_rule();
      const Ticks time = context_.clock->now() - before;
      deletions_.record(time);
      deletions_by_fill_.record(fill_of(steering.rules()), time.count);
    }
  }

  [[nodiscard]] RuleCosts costs(const Latency& unit) {
    RuleCosts all;
    if (const auto deletions = deletions_.take(unit.kind, unit.rate)) {
      all.deletions = deletions->samples.count();
      all.deletion_ns = figures_of(deletions->samples, unit);
    }
    for (std::uint32_t fill = 0; fill <= fill_of(most_rules_ - 1); ++fill) {
      const auto deleted = deletions_by_fill_.distribution(fill);
      all.by_fill.push_back(
          {.rules = std::min(most_rules_, std::uint64_t{1} << (first_fill_bits + fill)),
           .creation_ns = unit.nanoseconds(creations_by_fill_.distribution(fill)->median()),
           .deletion_ns =
               deleted ? std::optional(unit.nanoseconds(deleted->median())) : std::nullopt});
    }
    return all;
  }

  FramePort* port_;
  LoopContext context_;
  StreamConfig config_;
  std::uint64_t most_at_once_;
  std::uint64_t most_rules_ = 0;
  Samples samples_;
  Samples deletions_{0};
  FlowHistograms creations_by_fill_;
  FlowHistograms deletions_by_fill_;
};

}  // namespace

std::unique_ptr<Loop> rule_creation(FramePort& port, const LoopContext& context,
                                    const StreamConfig& config) {
  return std::make_unique<RuleCreation>(port, context, config);
}

}  // namespace perftest
