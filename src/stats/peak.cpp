#include "stats/peak.h"

namespace perftest {
namespace {

// The slope is negative while messages posted before `from` are still in flight at `to`.
double slope(Mark from, Mark to) {
  return static_cast<double>(static_cast<std::int64_t>(to.messages - from.messages)) /
         static_cast<double>((to.time - from.time).count);
}

}  // namespace

void PeakFinder::add_start(Mark mark) {
  next_start_ = mark.time + Ticks{shortest_.count / marks_per_window};
  too_recent_.push_unless_full(mark);
}

void PeakFinder::add_end(Mark mark) {
  next_end_ = mark.time + Ticks{shortest_.count / marks_per_window};
  while (too_recent_.size() > 0 && too_recent_[0].time + shortest_ <= mark.time) {
    extend_hull(too_recent_[0]);
    too_recent_.pop_front();
  }
  if (hull_.size() == 0) return;
  // A start that is passed over here cannot give a later end more than this end's rate.
  while (hull_.size() > 1 && slope(hull_[1], mark) >= slope(hull_[0], mark)) hull_.pop_front();
  best_ = std::max(best_, slope(hull_[0], mark));
}

void PeakFinder::extend_hull(Mark mark) {
  while (hull_.size() > 1) {
    const Mark last = hull_[hull_.size() - 1];
    if (slope(hull_[hull_.size() - 2], last) < slope(last, mark)) break;
    hull_.pop_back();
  }
  hull_.push_unless_full(mark);
}

}  // namespace perftest
