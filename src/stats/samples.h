#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "result/measurement.h"
#include "stats/histogram.h"

namespace perftest {

// Times that are taken one by one, of which the first few are left out.
class Samples {
 public:
  // `most_kept` are also kept in order, in memory that is resident from the start.
  Samples(std::uint64_t left_out, std::uint64_t most_kept)
      : to_leave_out_(left_out), kept_(most_kept, 1) {}

  // False if it is left out.
  bool record(Ticks time, bool wanted = true) {
    if (!wanted || left_out_.count() < to_leave_out_) {
      left_out_.record(time.count);
      return false;
    }
    if (measured_.count() < kept_.size()) kept_[measured_.count()] = time.count;
    measured_.record(time.count);
    return true;
  }

  [[nodiscard]] Ticks longest() const { return {std::max(measured_.max(), left_out_.max())}; }

  // It may be asked for once.
  [[nodiscard]] std::optional<Latency> take(LatencyKind kind, TickRate rate) {
    if (measured_.count() == 0) return std::nullopt;
    kept_.resize(std::min(kept_.size(), measured_.count()));
    return Latency{.kind = kind,
                   .rate = rate,
                   .samples = measured_.distribution(),
                   .kept = std::move(kept_),
                   .left_out = left_out_.count()};
  }

 private:
  std::uint64_t to_leave_out_;
  Moments left_out_;
  Histogram measured_;
  std::vector<std::uint64_t> kept_;
};

}  // namespace perftest
