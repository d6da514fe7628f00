#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "control/dialect.h"
#include "loops/raw/wire.h"
#include "loops/traffic.h"
#include "resources/resources.h"
#include "run/station.h"

namespace perftest {

// Owns a set of QPs, and makes the traffic for each round on them. Its plan is one thread's.
class Worker {
 public:
  struct Parts {
    const Station* station;
    const Stop* stop;
    Pulse* pulse;
    std::uint32_t first_qp = 0;  // among all the workers'
  };

  Worker(Plan plan, Site site, const Parts& parts);

  [[nodiscard]] std::span<const QpAddress> qp_addresses() const {
    return resources_.qp_addresses();
  }
  [[nodiscard]] const QpCaps& caps() const { return resources_.qp_set().caps; }

  [[nodiscard]] std::optional<Registration> gpu_registration() const {
    return resources_.buffers().gpu_registration();
  }

  // Up to where traffic may flow. Gives the peer's QP addresses.
  std::vector<QpAddress> connect(Dialect& peer);
  [[nodiscard]] const std::vector<Port>& ports() const { return resources_.ports(); }

  // The first receives are posted on return, and nothing has been sent.
  [[nodiscard]] std::unique_ptr<Traffic> prepare(Step step);
  [[nodiscard]] std::unique_ptr<Traffic> prepare_own_warm_up(std::size_t size_index);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Series& series() const { return series_; }
  [[nodiscard]] const LiveHistogram* live() const { return live_.get(); }

 private:
  [[nodiscard]] std::uint64_t receive_window(Step step) const;
  [[nodiscard]] Round round_for(Step step) const;

  Plan plan_;
  Site site_;
  Parts parts_;
  Resources resources_;
  Idle idle_;
  Series series_;
  std::unique_ptr<LiveHistogram> live_;
  std::unique_ptr<CompletionTimestamps> timestamps_;
  std::optional<Receives> receives_;
  std::optional<SlotReceives> slot_receives_;
  std::optional<Wire> wire_;
  Bench bench_;
  std::uint32_t rounds_ = 0;
};

}  // namespace perftest
