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

// Owns a set of lanes, and makes the traffic for each round on them.
class Worker {
 public:
  Worker(const Plan& plan, const Station& station, Watchdog& watchdog);

  [[nodiscard]] std::span<const Endpoint> endpoints() const { return resources_.endpoints(); }
  [[nodiscard]] const Granted& granted() const { return resources_.lanes().granted; }
  // Up to where traffic may flow. Gives the peer's endpoints.
  std::vector<Endpoint> connect(Dialect& peer);
  [[nodiscard]] const std::vector<Port>& ports() const { return resources_.ports(); }

  // The first receives are posted on return, and nothing has been sent.
  [[nodiscard]] std::unique_ptr<Traffic> prepare(Step step);

  [[nodiscard]] std::unique_ptr<Traffic> prepare_own_warm_up(std::size_t size_index);

 private:
  [[nodiscard]] Round round_for(Step step) const;

  const Plan* plan_;
  const Station* station_;
  Resources resources_;
  Idle idle_;
  std::optional<Receives> receives_;
  std::optional<Wire> wire_;
  Bench bench_;
};

}  // namespace perftest
