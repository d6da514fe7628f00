#include "run/streams.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <thread>
#include <utility>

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
        WorkerPool::Parts{&local_host, &others_stop_, &others_.emplace_back().progress});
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
      const auto loop = pools_[index].worker(thread).prepare({});
      loop->run({});
      // The target polls here, if its provider needs that.
      loop->drain();
    } catch (const std::exception& problem) {
      stop_->raise(Error("the background stream failed", problem.what(), as_error(problem).fix()));
    }
  };
  for (std::size_t index = 1; index < pools_.size(); ++index) {
    if (plan_->streams[index].spins())
      std::ranges::move(pools_[index].start(std::bind_front(run, index)),
                        std::back_inserter(running_));
  }
  confirm_others(Since::now);
  stop_->throw_if_raised();
}

// A paused traffic class gives no error, so only a further completion shows that its path works.
std::optional<Error> Streams::await_others(Since since, Duration timeout, bool checks_receivers,
                                           const auto& gives_up) {
  for (std::size_t index = 1; index < pools_.size(); ++index) {
    const StreamPlan& stream = plan_->streams[index];
    Background& other = others_[index - 1];
    const auto has_advanced = [&] {
      const std::uint64_t messages = other.progress.messages();
      if (std::exchange(other.messages, messages) == messages) return false;
      other.silence = {};
      return true;
    };
    // A frame completes whether or not it arrives, so our own server checks that too.
    const bool is_checked = stream.role.sends || (stream.raw && checks_receivers &&
                                                  stream.role.peer == PeerKind::perftest_ng);
    if (!is_checked || (has_advanced() && since == Since::last_check)) continue;
    // One message gets time to cross at 1 MiB/s. A pause of this process does not count.
    const Duration allowed = timeout + stream.longest_pause(0) +
                             std::chrono::microseconds(stream.workload.largest_size());
    for (Instant last = steady_now(); !has_advanced() && !gives_up();) {
      if (other.silence > allowed)
        return Error(
            "the background stream is stalled",
            fmt::format("no message of it got through for {:.1f} s", in_seconds(other.silence)),
            stream.raw ? "check that the path takes frames of its size and class"
                       : "check its service level and its traffic class on the path");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const Instant now = steady_now();
      other.silence +=
          std::min<Duration>(now - std::exchange(last, now), std::chrono::milliseconds(100));
    }
  }
  return std::nullopt;
}

void Streams::confirm_others(Since since) {
  if (const auto stall =
          await_others(since, plan_->control.timeout, true, [this] { return stop_->raised(); }))
    stop_->raise(*stall);
}

// The peer waits only three seconds for our verdict.
std::optional<Error> Streams::stall_at_end() {
  const Instant deadline = steady_now() + std::chrono::seconds(2);
  return await_others(Since::now, std::chrono::milliseconds(500), false,
                      [&] { return steady_now() > deadline; });
}

void Streams::stop_others() {
  others_stop_.raise(Error("the run is over"));
  for (const auto& job : running_) job.wait();
}

std::optional<double> Streams::bits_of_others() const {
  if (running_.empty() || !(plan_->streams.back().role.sends || plan_->streams.back().raw))
    return std::nullopt;
  double bits = 0;
  for (std::size_t index = 1; index < pools_.size(); ++index)
    bits += static_cast<double>(others_[index - 1].progress.messages()) *
            plan_->streams[index].workload.largest_size() * 8;
  return bits;
}

}  // namespace perftest
