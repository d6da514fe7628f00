#include "commands/test/interval_printer.h"

#include <cstdio>
#include <utility>

#include "output/table/load_text.h"

namespace perftest {
namespace {

std::vector<std::uint64_t> counts_in(const LiveStats& live_stats) {
  std::vector<std::uint64_t> counts;
  for (const LiveHistogram* live : live_stats.live) live->add_to(counts);
  return counts;
}

}  // namespace

IntervalPrinter::IntervalPrinter(Plan plan)
    : plan_(std::move(plan)),
      monitor_(*plan_.output.interval, [this](const LiveStats& live_stats, double seconds) {
        print_line(live_stats, seconds);
      }) {}

// The lines of an endless run go on from period to period.
void IntervalPrinter::leave() {
  if (!plan_.measured().workload.endless) monitor_.leave();
}

void IntervalPrinter::follow(const LiveStats& live_stats) {
  if (std::exchange(has_followed_, true) && plan_.measured().workload.endless) return;
  seconds_ = 0;
  messages_ = live_stats.progress_set->messages_in_all_rounds();
  counts_ = counts_in(live_stats);
  monitor_.follow(live_stats);
}

// Write errors are ignored here, because writing the row will fail too and report them.
void IntervalPrinter::print_line(const LiveStats& live_stats, double seconds) {
  const std::uint64_t messages = live_stats.progress_set->messages_in_all_rounds();
  if (!Progress::makes_sense(messages) || messages < messages_) return;
  std::vector<std::uint64_t> counts = std::exchange(counts_, counts_in(live_stats));
  for (std::size_t index = 0; index < counts.size(); ++index)
    counts[index] = counts_[index] - counts[index];
  const double rate = static_cast<double>(messages - std::exchange(messages_, messages)) /
                      (seconds - std::exchange(seconds_, seconds));

  const bool has_table = plan_.output.format == Format::table && !plan_.output.one_figure;
  std::FILE* const stream = has_table ? stdout : stderr;
  const std::string line =
      interval_line({seconds, rate, plan_.measured().workload.sizes.at(live_stats.size_index),
                     counts, live_stats.rate},
                    plan_);
  static_cast<void>(std::fputs(line.c_str(), stream));
  static_cast<void>(std::fflush(stream));
}

}  // namespace perftest
