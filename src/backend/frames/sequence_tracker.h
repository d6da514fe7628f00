#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "packet/flow_schedule.h"
#include "result/flows.h"
#include "stats/jitter.h"
#include "stats/outage.h"
#include "stats/ticks.h"

namespace perftest {

// Counts the frames that arrive on each flow, and those that come twice or out of order, in
// constant time and memory.
class SequenceTracker {
  struct Entry;

 public:
  // Frames whose numbers follow one another from the highest so far. They cost the least to enter.
  class Run {
   public:
    std::uint64_t next = 0;
    std::uint64_t room = 0;  // At most so many frames may be entered.

    // False unless a frame of this flow has been entered in full, from this QP.
    [[nodiscard]] bool continues(std::uint32_t flow, std::uint32_t qp_index) const {
      return flow < flows_ && entries_[flow].qp_index == qp_index;
    }
    [[gnu::always_inline]] void enter(std::uint32_t flow, std::uint32_t sent_ns,
                                      std::uint32_t arrived_ns) {
      advance(flow, 1).jitter.add(sent_ns, arrived_ns);
    }
    [[nodiscard]] Jitter jitter_on(std::uint32_t flow) const { return entries_[flow].jitter; }
    // The caller has added these frames to the flow's jitter.
    void enter_all(std::uint32_t flow, std::uint64_t frames, Jitter jitter) {
      advance(flow, frames).jitter = jitter;
    }

   private:
    friend class SequenceTracker;

    [[gnu::always_inline]] Entry& advance(std::uint32_t flow, std::uint64_t frames) {
      Entry& entry = entries_[flow];
      entry.next = next += frames;
      entry.arrived += frames;
      entry.total_at_last = next + total_less_end_;
      entry.last_at = now_;
      return entry;
    }

    Entry* entries_ = nullptr;
    std::uint32_t flows_ = 0;
    std::uint64_t total_less_end_ = 0;
    Ticks now_;
  };

  SequenceTracker(std::uint32_t flows, TickRate rate)
      : flows_(flows), seen_(remembered_frames / 64), rate_(rate) {}

  // Nothing else may be entered until `end_run`.
  [[nodiscard]] Run begin_run() {
    Run run;
    run.next = end_;
    run.entries_ = flows_.data();
    run.flows_ = static_cast<std::uint32_t>(flows_.size());
    run.total_less_end_ = total_ - end_;
    run.now_ = now_;
    return run;
  }
  void end_run(const Run& run) {
    total_ += run.next - end_;
    while (end_ < run.next) {
      const std::uint64_t count = std::min(64 - (end_ % 64), run.next - end_);
      word_for(end_).bits |= ~std::uint64_t{0} >> (64 - count) << (end_ % 64);
      end_ += count;
    }
  }

  // Follows the `enter` of a stream's frame, other than a closing one.
  void add_arrival(std::uint32_t flow, std::uint32_t qp_index, std::optional<std::uint32_t> sent_ns,
                   std::uint32_t arrived_ns) {
    Entry& entry = flows_[flow];
    entry.qp_index = qp_index;
    if (!sent_ns) return;
    if (entry.first_sent_ns) {
      entry.jitter.add(*sent_ns, arrived_ns);
      return;
    }
    entry.first_sent_ns = sent_ns;
    entry.jitter = {};
    entry.jitter.begin(*sent_ns, arrived_ns);
  }
  [[nodiscard]] std::optional<double> jitter_ns(std::uint32_t flow) const {
    const Entry& entry = flows_.at(flow);
    if (!entry.first_sent_ns || entry.first_sent_ns == entry.jitter.last_sent())
      return std::nullopt;
    return entry.jitter.value();
  }

  // The time of the frames that are entered next. The first call gives the start of the run.
  void set_time(Ticks now) {
    if (!origin_) origin_ = now;
    now_ = now;
  }

  // False for a frame that has come before.
  bool enter(std::uint32_t flow, std::uint64_t sequence) {
    Entry& entry = flows_[flow];
    if (!is_new(sequence)) [[unlikely]] {
      ++entry.duplicated;
      return false;
    }
    if (sequence < entry.next) [[unlikely]] {
      ++entry.reordered;
    } else {
      entry.next = sequence + 1;
      end_ = std::max(end_, entry.next);
    }
    enter(flow);
    return true;
  }

  // For a frame with no number.
  void enter(std::uint32_t flow) {
    Entry& entry = flows_[flow];
    ++entry.arrived;
    entry.total_at_last = ++total_;
    entry.last_at = now_;
  }

  void clear() {
    if (std::exchange(total_, 0) == 0) return;
    end_ = 0;
    std::ranges::fill(flows_, Entry{});
    std::ranges::fill(seen_, Word{});
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }
  // The number after the highest that has come on it, or 0.
  [[nodiscard]] std::uint64_t end_on(std::uint32_t flow) const { return flows_.at(flow).next; }

  // When a flow stopped for good: it has missed 20 turns, or fewer that the run's loss cannot
  // explain. Turns are counted by the others' frames, so that neither a stall nor a dead path is
  // taken for this.
  [[nodiscard]] std::optional<double> stopped_at(std::uint32_t flow,
                                                 FlowSchedule flow_schedule) const {
    const Entry& entry = flows_.at(flow);
    if (entry.arrived == 0 || flow_schedule.flows < 2) return std::nullopt;
    const double others_for_each = std::max<double>(
        flow_schedule.flows - 1, static_cast<double>(entry.total_at_last - entry.arrived) /
                                     static_cast<double>(entry.arrived));
    const double turns =
        static_cast<double>(total_ - entry.total_at_last) / (flow_schedule.burst * others_for_each);
    // The chance that any of the flows would miss so many at random.
    const double lost_share =
        static_cast<double>(end_ + 1 - std::min(end_, total_)) / static_cast<double>(end_ + 1);
    const bool is_unexplained =
        end_ > 0 && turns >= 4 &&
        flow_schedule.flows * std::pow(lost_share, turns) < rarest_chance_of_loss;
    if (turns < 20 && !is_unexplained) return std::nullopt;
    return seconds_at(entry.last_at);
  }
  [[nodiscard]] double last_entry_seconds() const {
    return seconds_at(std::ranges::max(flows_, {}, &Entry::last_at).last_at);
  }

  // With no figure for loss.
  [[nodiscard]] FlowCount count(std::uint32_t flow, bool numbered) const {
    const Entry& entry = flows_.at(flow);
    if (!numbered) return {.messages = entry.arrived};
    return {
        .messages = entry.arrived, .reordered = entry.reordered, .duplicated = entry.duplicated};
  }

 private:
  // A copy that is later than this is taken for a new frame.
  static constexpr std::uint64_t remembered_frames = std::uint64_t{1} << 20U;

  struct Entry {
    std::uint64_t arrived = 0;
    std::uint64_t reordered = 0;
    std::uint64_t duplicated = 0;
    std::uint64_t next = 0;
    std::uint64_t total_at_last = 0;
    Ticks last_at;
    Jitter jitter;
    std::optional<std::uint32_t> first_sent_ns;
    std::uint32_t qp_index = UINT32_MAX;
  };

  // A bit for each of 64 consecutive numbers.
  struct Word {
    std::uint64_t index = 0;
    std::uint64_t bits = 0;
  };

  [[nodiscard]] double seconds_at(Ticks time) const {
    return rate_.seconds(time - std::min(time, origin_.value_or(time)));
  }

  // The word may have been taken over by later numbers.
  Word& word_for(std::uint64_t sequence) {
    const std::uint64_t index = sequence / 64;
    Word& word = seen_[index % (remembered_frames / 64)];
    if (word.index < index) word = {.index = index};
    return word;
  }

  bool is_new(std::uint64_t sequence) {
    const std::uint64_t bit = std::uint64_t{1} << (sequence % 64);
    Word& word = word_for(sequence);
    if (word.index > sequence / 64) return true;
    return (std::exchange(word.bits, word.bits | bit) & bit) == 0;
  }

  std::vector<Entry> flows_;
  std::vector<Word> seen_;
  std::uint64_t total_ = 0;
  std::uint64_t end_ = 0;  // Of the numbers that have come.
  TickRate rate_;
  std::optional<Ticks> origin_;
  Ticks now_;
};

}  // namespace perftest
