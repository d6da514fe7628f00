#include "run/background.h"

#include "run/run.h"

namespace perftest {

Background::Background(const Plan& plan, WorkerPlacement placement, const LocalHost& local_host,
                       Stop& run)
    : plan_(&plan), run_(&run), thread_(*placement.cpu) {
  thread_
      .submit([&] {
        worker_ = std::make_unique<Worker>(plan, std::move(placement),
                                           Worker::Parts{&local_host, &stop_, &progress_});
      })
      .get();
}

void Background::begin() {
  if (!plan_->role.sends) return;
  running_ = thread_.submit([this] {
    try {
      worker_->prepare({})->run({});
    } catch (const std::exception& problem) {
      run_->raise(Error("the background stream failed", problem.what(), as_error(problem).fix()));
    }
  });
  const Instant deadline = steady_now() + plan_->control.progress_timeouts.front();
  for (; progress_.messages() == 0; run_->sleep_until(steady_now() + std::chrono::milliseconds(1)))
    if (steady_now() > deadline)
      throw Error("no message of the background stream has got through", {},
                  "check its service level and its traffic class on the path");
}

void Background::end() {
  stop_.raise(Error("the run is over"));
  if (running_.valid()) running_.wait();
}

void Background::mark() {
  marked_at_ = steady_now();
  marked_ = progress_.messages();
}

std::optional<double> Background::bits_per_second() const {
  if (!plan_->role.sends) return std::nullopt;
  return static_cast<double>(progress_.messages() - marked_) * plan_->workload.largest_size() * 8 /
         in_seconds(steady_now() - marked_at_);
}

}  // namespace perftest
