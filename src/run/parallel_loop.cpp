#include "run/parallel_loop.h"

#include <fmt/format.h>

#include <algorithm>

#include "result/merge.h"
#include "run/environment_recorder.h"
#include "run/run.h"
#include "workload/thread_plan.h"

namespace perftest {
namespace {

// Every thread needs this long to wake. The peer delays its start by the same time.
constexpr std::chrono::milliseconds time_to_wake(2);

class ParallelLoop final : public Loop {
 public:
  ParallelLoop(std::vector<ThreadLoop> loops, const StreamPlan& plan, const Clock& clock,
               Watchdog& watchdog)
      : loops_(std::move(loops)),
        plan_(&plan),
        clock_(&clock),
        watchdog_(&watchdog),
        sent_(loops_.size()) {}
  ~ParallelLoop() override {
    if (!draining_.empty()) watchdog_->stop().raise(Error("the round was given up"));
    for (const auto& job : draining_) job.wait();
  }

  // Each thread goes straight from `run` to `drain`, without waiting for the others.
  void run(Ticks start) override {
    start = start + clock_->rate().ticks(time_to_wake);
    std::vector<std::future<void>> running;
    for (std::size_t thread = 0; thread < loops_.size(); ++thread) {
      running.push_back(submit(thread, [this, thread, start](Loop& loop) {
        loop.run(start);
        sent_[thread] = loop.sent_by_thread().front();
      }));
      draining_.push_back(submit(thread, [](Loop& loop) { loop.drain(); }));
    }
    for (const auto& job : running) job.wait();
  }

  [[nodiscard]] std::vector<std::uint64_t> sent_by_thread() const override { return sent_; }

  void drain() override {
    for (const auto& job : draining_)
      while (job.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout)
        watch_for_dead_flows();
    draining_.clear();
  }

  void next_period() override {
    for (const ThreadLoop& member : loops_) member.loop->next_period();
  }

  [[nodiscard]] bool has_ended() const override {
    return std::ranges::all_of(loops_,
                               [](const ThreadLoop& each) { return each.loop->has_ended(); });
  }

  void finish() override {
    std::vector<std::future<void>> jobs;
    jobs.reserve(loops_.size());
    for (std::size_t thread = 0; thread < loops_.size(); ++thread)
      jobs.push_back(submit(thread, [](Loop& loop) { loop.finish(); }));
    for (const auto& job : jobs) job.wait();
  }

  [[nodiscard]] SideCounts counts() const override {
    std::vector<SideCounts> each;
    each.reserve(loops_.size());
    for (const ThreadLoop& member : loops_) {
      const Progress& progress = watchdog_->progress_set().each()[each.size()];
      each.push_back(member.loop->counts());
      each.back().descheduled_seconds = in_seconds(progress.off_cpu);
    }
    return each.size() == 1 ? each.front() : merge_counts(std::move(each));
  }

  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override {
    if (loops_.size() == 1) return loops_.front().loop->measurement(local, remote);
    std::vector<Measurement> rows;
    bool has_any = false;
    for (std::uint32_t thread = 0; thread < loops_.size(); ++thread) {
      auto row = loops_[thread].loop->measurement(part_of(local, thread), part_of(remote, thread));
      has_any = has_any || row;
      if (row && !row->stopped_at) row->stopped_at = part_of(local, thread).stopped_at;
      if (row && !row->stopped_at) row->stopped_at = part_of(remote, thread).stopped_at;
      if (!row) row = Measurement{.size_bytes = local.size_bytes, .partial = true};
      for (FlowResult& flow : row->flows)
        flow.flow +=
            share_of(plan_->raw->flow_schedule.flows, thread, plan_->workload.threads).first;
      rows.push_back(std::move(*row));
    }
    if (!has_any) return std::nullopt;
    const Workload& workload = plan_->workload;
    std::optional<BandwidthRules> rules;
    if (!workload.test.is_latency())
      rules = {workload.timing.has_value(), workload.reliable(), workload.bidirectional,
               workload.is_paced(), plan_->buffering()};
    return merge_measurements(std::move(rows), rules, local, remote);
  }

 private:
  static SideCounts part_of(const SideCounts& whole, std::size_t thread) {
    SideCounts part = thread < whole.threads.size() ? whole.threads[thread] : SideCounts{};
    part.partial = whole.partial;
    return part;
  }

  std::future<void> submit(std::size_t thread, const std::function<void(Loop&)>& phase) {
    return loops_[thread].thread->submit([this, thread, phase] {
      try {
        const OffCpuTimer timer(watchdog_->progress_set().each()[thread]);
        phase(*loops_[thread].loop);
      } catch (const std::exception& problem) {
        watchdog_->stop().raise(as_error(problem));
      }
    });
  }

  // A raw server waits for its first frame without a deadline, but not once other threads have had
  // theirs.
  void watch_for_dead_flows() {
    const auto progress_set = watchdog_->progress_set().each();
    const auto silent = std::ranges::find(progress_set, 0, &Progress::messages);
    if (!plan_->raw || silent == progress_set.end() || watchdog_->progress_set().messages() == 0)
      return;
    if (!first_heard_) first_heard_ = steady_now();
    if (steady_now() > *first_heard_ + plan_->progress_timeouts.front())
      watchdog_->stop().raise(Error(
          fmt::format("nothing came on the flows of thread {}", silent - progress_set.begin()), {},
          "give the same --threads and --flows on both sides"));
  }

  std::vector<ThreadLoop> loops_;
  const StreamPlan* plan_;
  const Clock* clock_;
  Watchdog* watchdog_;
  std::vector<std::uint64_t> sent_;
  std::vector<std::future<void>> draining_;
  std::optional<Instant> first_heard_;
};

}  // namespace

std::unique_ptr<Loop> parallel_loop(std::vector<ThreadLoop> loops, const StreamPlan& plan,
                                    const Clock& clock, Watchdog& watchdog) {
  return std::make_unique<ParallelLoop>(std::move(loops), plan, clock, watchdog);
}

}  // namespace perftest
