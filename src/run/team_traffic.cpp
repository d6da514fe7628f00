#include "run/team_traffic.h"

#include <fmt/format.h>

#include <algorithm>

#include "measure/merge.h"
#include "parameters/thread_plan.h"
#include "run/run.h"
#include "run/witness.h"

namespace perftest {
namespace {

// Time for every thread to wake. The peer's take the same.
constexpr std::chrono::milliseconds time_to_wake(2);

class TeamTraffic final : public Traffic {
 public:
  TeamTraffic(std::vector<Teammate> team, const Plan& plan, const Clock& clock, Watchdog& watchdog)
      : team_(std::move(team)),
        plan_(&plan),
        clock_(&clock),
        watchdog_(&watchdog),
        sent_(team_.size()) {}
  TeamTraffic(const TeamTraffic&) = delete;
  TeamTraffic& operator=(const TeamTraffic&) = delete;
  ~TeamTraffic() override {
    if (!following_.empty()) watchdog_->stop().raise(Error("the round was given up"));
    for (const auto& job : following_) job.wait();
  }

  // A thread that has led goes straight on to follow.
  void lead(Ticks start) override {
    start = start + clock_->rate().ticks(time_to_wake);
    std::vector<std::future<void>> leading;
    for (std::size_t thread = 0; thread < team_.size(); ++thread) {
      leading.push_back(give(thread, [this, thread, start](Traffic& traffic) {
        traffic.lead(start);
        sent_[thread] = traffic.sent_by_each().front();
      }));
      following_.push_back(give(thread, [](Traffic& traffic) { traffic.follow(); }));
    }
    for (const auto& job : leading) job.wait();
  }

  [[nodiscard]] std::vector<std::uint64_t> sent_by_each() const override { return sent_; }

  void follow() override {
    for (const auto& job : following_)
      while (job.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout)
        watch_for_dead_flows();
    following_.clear();
  }

  void next_period() override {
    for (const Teammate& mate : team_) mate.traffic->next_period();
  }

  [[nodiscard]] Tally tally() const override {
    std::vector<Tally> each;
    each.reserve(team_.size());
    for (const Teammate& mate : team_) {
      const Pulse& pulse = watchdog_->pulses().each()[each.size()];
      each.push_back(mate.traffic->tally());
      each.back().descheduled_seconds = in_seconds(pulse.absent);
    }
    return each.size() == 1 ? each.front() : merge_tallies(std::move(each));
  }

  [[nodiscard]] std::optional<Row> row(const Tally& local, const Tally& remote) override {
    if (team_.size() == 1) return team_.front().traffic->row(local, remote);
    std::vector<Row> rows;
    bool has_any = false;
    for (std::uint32_t thread = 0; thread < team_.size(); ++thread) {
      auto row = team_[thread].traffic->row(part_of(local, thread), part_of(remote, thread));
      has_any = has_any || row;
      if (row && !row->stopped_at) row->stopped_at = part_of(local, thread).stopped_at;
      if (row && !row->stopped_at) row->stopped_at = part_of(remote, thread).stopped_at;
      if (!row) row = Row{.size_bytes = local.size_bytes, .partial = true};
      for (FlowResult& flow : row->flows)
        flow.flow += share_of(plan_->raw->rotation.flows, thread, plan_->workload.threads).first;
      rows.push_back(std::move(*row));
    }
    if (!has_any) return std::nullopt;
    const Workload& workload = plan_->workload;
    std::optional<BandwidthRules> rules;
    if (!workload.test.is_latency())
      rules = {workload.timing.has_value(), workload.reliable(), workload.bidirectional,
               workload.is_paced};
    return merge_rows(std::move(rows), rules, local, remote);
  }

 private:
  static Tally part_of(const Tally& whole, std::size_t thread) {
    Tally part = thread < whole.threads.size() ? whole.threads[thread] : Tally{};
    part.partial = whole.partial;
    return part;
  }

  std::future<void> give(std::size_t thread, const std::function<void(Traffic&)>& half) {
    return team_[thread].hand->give([this, thread, half] {
      try {
        const Attendance attendance(watchdog_->pulses().each()[thread]);
        half(*team_[thread].traffic);
      } catch (const std::exception& problem) {
        watchdog_->stop().raise(as_error(problem));
      }
    });
  }

  // A raw server waits for its first frame without a deadline, but not once other threads have had
  // theirs.
  void watch_for_dead_flows() {
    const auto pulses = watchdog_->pulses().each();
    const auto silent = std::ranges::find(pulses, 0, &Pulse::messages);
    if (!plan_->raw || silent == pulses.end() || watchdog_->pulses().messages() == 0) return;
    if (!first_heard_) first_heard_ = steady_now();
    if (steady_now() > *first_heard_ + plan_->control.patience.front())
      watchdog_->stop().raise(
          Error(fmt::format("nothing came on the flows of thread {}", silent - pulses.begin()), {},
                "give the same --threads and --flows on both sides"));
  }

  std::vector<Teammate> team_;
  const Plan* plan_;
  const Clock* clock_;
  Watchdog* watchdog_;
  std::vector<std::uint64_t> sent_;
  std::vector<std::future<void>> following_;
  std::optional<Instant> first_heard_;
};

}  // namespace

std::unique_ptr<Traffic> team_traffic(std::vector<Teammate> team, const Plan& plan,
                                      const Clock& clock, Watchdog& watchdog) {
  return std::make_unique<TeamTraffic>(std::move(team), plan, clock, watchdog);
}

}  // namespace perftest
