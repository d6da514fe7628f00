#pragma once

#include <memory>
#include <vector>

#include "run/background.h"
#include "run/pinned_thread.h"
#include "run/worker.h"

namespace perftest {

// This side's workers. One alone runs on the calling thread; several each have a thread, on which
// all their memory is first touched.
class WorkerPool {
 public:
  WorkerPool(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog);

  [[nodiscard]] const Worker& first() const { return *workers_.front(); }
  [[nodiscard]] const Worker& worker(std::size_t thread) const { return *workers_.at(thread); }
  [[nodiscard]] std::vector<QpAddress> qp_addresses() const;
  // Up to where traffic may flow. Gives the peer's QP addresses.
  std::vector<QpAddress> connect(ControlProtocol& peer);

  [[nodiscard]] std::unique_ptr<Loop> prepare(Step step);
  [[nodiscard]] std::unique_ptr<Loop> prepare_own_warm_up(std::size_t size_index);

  [[nodiscard]] bool has_threads() const { return !threads_.empty(); }
  [[nodiscard]] Background* background() const { return background_.get(); }
  // Those that its threads are pinned to.
  [[nodiscard]] const Cpus& cpus() const { return cpus_; }
  [[nodiscard]] std::vector<std::uint64_t> series() const;
  [[nodiscard]] std::vector<const LiveHistogram*> live() const;

 private:
  // For each worker at once, on its own thread.
  void for_each(const std::function<void(std::uint32_t)>& job);
  [[nodiscard]] std::unique_ptr<Loop> gather(
      const std::function<std::unique_ptr<Loop>(Worker&)>& make);

  const Plan* plan_;
  const LocalHost* local_host_;
  Watchdog* watchdog_;
  Cpus cpus_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::unique_ptr<PinnedThread>> threads_;
  std::unique_ptr<Background> background_;
};

}  // namespace perftest
