#include "run/streams.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <thread>

#include "host/realtime.h"
#include "run/run.h"
#include "util/units.h"

namespace perftest {

Streams::Streams(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog)
    : plan_(&plan), stop_(&watchdog.stop()) {
  const auto placements = local_host.placements_for(plan);
  pools_.emplace_back(
      plan.measured(), placements.front(),
      WorkerPool::Parts{&local_host, stop_, &watchdog.progress_set(),
                        plan.output.interval && plan.measured().workload.test.is_latency()});
  for (std::size_t index = 1; index < plan.streams.size(); ++index)
    pools_.emplace_back(
        plan.streams[index], placements[index],
        WorkerPool::Parts{&local_host, &others_stop_, &others_progress_.emplace_back()});
  for (const auto& of_stream : placements)
    for (const WorkerPlacement& placement : of_stream)
      if (placement.cpu) cpus_.insert(*placement.cpu);

  if (!plan.realtime || plan.busy_threads() == 0) return;
  lock_all_memory();
  for (WorkerPool& pool : pools_) pool.run_before_other_tasks();
}

std::vector<QpAddress> Streams::connect(ControlProtocol& peer) {
  auto remote = measured().connect(peer, plan_->control, *stop_);
  for (std::size_t index = 1; index < pools_.size(); ++index)
    pools_[index].connect(peer, plan_->control, *stop_);
  return remote;
}

void Streams::start_others() {
  const auto run = [this](std::size_t index, std::uint32_t thread) {
    try {
      pools_[index].worker(thread).prepare({})->run({});
    } catch (const std::exception& problem) {
      stop_->raise(Error("the background stream failed", problem.what(), as_error(problem).fix()));
    }
  };
  for (std::size_t index = 1; index < pools_.size(); ++index) {
    if (plan_->streams[index].role.sends)
      std::ranges::move(pools_[index].start(std::bind_front(run, index)),
                        std::back_inserter(running_));
  }
  confirm_others();
  stop_->throw_if_raised();
}

// A paused traffic class gives no error, so only a further completion shows that its path works.
void Streams::confirm_others() {
  for (std::size_t index = 1; index < pools_.size(); ++index) {
    const StreamPlan& stream = plan_->streams[index];
    const ProgressSet& progress = others_progress_[index - 1];
    const std::uint64_t before = progress.messages();
    constexpr std::chrono::milliseconds nap(1);
    for (Duration waited{}; stream.role.sends && progress.messages() == before && !stop_->raised();
         waited += nap) {
      if (waited > stream.progress_timeouts.front())
        stop_->raise(Error("the background stream is stalled",
                           "no message of it got through for " + show_seconds(waited - nap),
                           "check its service level and its traffic class on the path"));
      std::this_thread::sleep_for(nap);
    }
  }
}

void Streams::stop_others() {
  others_stop_.raise(Error("the run is over"));
  for (const auto& job : running_) job.wait();
}

std::optional<double> Streams::bits_of_others() const {
  if (running_.empty()) return std::nullopt;
  double bits = 0;
  for (std::size_t index = 1; index < pools_.size(); ++index)
    bits += static_cast<double>(others_progress_[index - 1].messages()) *
            plan_->streams[index].workload.largest_size() * 8;
  return bits;
}

}  // namespace perftest
