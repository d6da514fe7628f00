#pragma once

#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "run/pinned_thread.h"
#include "run/worker.h"

namespace perftest {

// This side's workers for one stream. A lone worker runs on the calling thread. Otherwise each has
// a thread, on which all its memory is first touched.
class WorkerPool {
 public:
  struct Parts {
    const LocalHost* local_host = nullptr;
    Stop* stop = nullptr;
    ProgressSet* progress_set = nullptr;
    bool has_live_histograms = false;
  };

  WorkerPool(const StreamPlan& plan, const std::vector<WorkerPlacement>& placements,
             const Parts& parts);

  [[nodiscard]] std::size_t size() const { return workers_.size(); }
  [[nodiscard]] Worker& worker(std::size_t thread) const { return *workers_.at(thread); }
  [[nodiscard]] std::vector<QpAddress> qp_addresses() const;
  // Traffic may flow once this returns. It gives the peer's addresses.
  std::vector<QpAddress> connect(ControlProtocol& peer, const Control& control, const Stop& stop);

  // `prepare` and `prepare_own_warm_up` combine all the workers' loops into one.
  [[nodiscard]] std::unique_ptr<Loop> prepare(Step step, Watchdog& watchdog);
  [[nodiscard]] std::unique_ptr<Loop> prepare_own_warm_up(std::size_t size_index,
                                                          Watchdog& watchdog);

  // Starts a job on each worker's thread, and does not wait.
  [[nodiscard]] std::vector<std::future<void>> start(const std::function<void(std::uint32_t)>& job);
  void run_before_other_tasks();

  [[nodiscard]] bool has_threads() const { return !threads_.empty(); }
  [[nodiscard]] std::vector<std::uint64_t> series() const;
  [[nodiscard]] std::vector<const LiveHistogram*> live() const;

 private:
  // Runs the job for each worker at once, and waits for all of them.
  void for_each(const std::function<void(std::uint32_t)>& job);
  [[nodiscard]] std::unique_ptr<Loop> gather(
      const std::function<std::unique_ptr<Loop>(Worker&)>& make, Watchdog& watchdog);

  const StreamPlan* plan_;
  const Clock* clock_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::unique_ptr<PinnedThread>> threads_;
};

}  // namespace perftest
