#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ethernet/ledger.h"
#include "loops/raw/contact.h"
#include "measure/flow_histograms.h"
#include "measure/result.h"

namespace perftest {

// A latency client's books: what became of the requests on each flow.
class RequestBook {
 public:
  RequestBook(const RawPlan& plan, Speed speed);

  void open(const Contact& contact);
  // Of each request, one of these two. `sequence` is the number of its last frame.
  void answered(std::uint64_t sequence) { ++outcomes_[rotation_.flow_of(sequence)].answered; }
  void lose(std::uint64_t sequence) { ++outcomes_[rotation_.flow_of(sequence)].lost; }
  // Of every answer with a tag, however late. False for a copy, and in the warm-up.
  bool enter(const Tag& tag) {
    return !tag.warm_up && ledger_.enter(rotation_.flow_of(tag.sequence), tag.sequence);
  }
  void came_late(std::uint64_t sequence) { ++outcomes_[rotation_.flow_of(sequence)].late; }
  void sample(std::uint64_t sequence, Ticks gap) {
    if (gaps_) gaps_->record(rotation_.flow_of(sequence), gap.count);
  }

  [[nodiscard]] std::uint64_t lost() const;
  // For a run of the frames from `first` to before `end`, whose row has this latency.
  [[nodiscard]] std::vector<FlowResult> flows(std::uint64_t first, std::uint64_t end,
                                              const std::optional<Latency>& latency) const;

 private:
  struct Outcomes {
    std::uint64_t answered = 0;
    std::uint64_t lost = 0;
    std::uint64_t late = 0;  // of the lost
  };

  // A flow is charged with the tries only if it never answers.
  [[nodiscard]] std::uint64_t tries_charged(std::uint32_t flow) const;

  Rotation rotation_;
  bool has_ports_;
  Speed speed_;
  Contact contact_;
  std::vector<Outcomes> outcomes_;
  Ledger ledger_;
  std::optional<FlowHistograms> gaps_;
};

}  // namespace perftest
