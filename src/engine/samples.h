#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "result/measurement.h"
#include "stats/histogram.h"

namespace perftest {

// Times that are taken one by one.
class Samples {
 public:
  // `most_kept` are also kept in order, in memory that is resident from the start.
  explicit Samples(std::uint64_t most_kept) : kept_(most_kept, 1) {}

  // False if it is left out.
  bool record(Ticks time, bool wanted = true) {
    if (!wanted) {
      ++left_out_;
      return false;
    }
    if (measured_.count() < kept_.size()) kept_[measured_.count()] = time.count;
    measured_.record(time.count);
    return true;
  }

  // It may be asked for once.
  [[nodiscard]] std::optional<Latency> take(LatencyKind kind, TickRate rate) {
    if (measured_.count() == 0) return std::nullopt;
    kept_.resize(std::min(kept_.size(), measured_.count()));
    return Latency{.kind = kind,
                   .rate = rate,
                   .samples = measured_.distribution(),
                   .kept = std::move(kept_),
                   .left_out = left_out_};
  }

 private:
  std::uint64_t left_out_ = 0;
  Histogram measured_;
  std::vector<std::uint64_t> kept_;
};

}  // namespace perftest
