#include "loops/raw/request_book.h"

namespace perftest {

RequestBook::RequestBook(const RawPlan& plan, Speed speed)
    : rotation_(plan.rotation),
      has_ports_(plan.headers.has_ports()),
      speed_(speed),
      outcomes_(rotation_.flows),
      ledger_(rotation_.flows) {
  if (rotation_.flows > 1) gaps_.emplace(rotation_.flows);
}

void RequestBook::open(const Contact& contact) {
  contact_ = contact;
  for (std::uint64_t frame = contact.first; frame < contact.next; frame += rotation_.burst)
    answered(frame);
}

std::uint64_t RequestBook::tries_charged(std::uint32_t flow) const {
  const Outcomes& outcomes = outcomes_[flow];
  // One that was never asked again has had no chance, since the server may have started late.
  if (outcomes.answered > 0 || outcomes.lost == 0) return 0;
  return rotation_.share(flow, 0, contact_.first) / rotation_.burst;
}

std::uint64_t RequestBook::lost() const {
  std::uint64_t total = 0;
  for (std::uint32_t flow = 0; flow < rotation_.flows; ++flow)
    total += outcomes_[flow].lost + tries_charged(flow);
  return total;
}

std::vector<FlowResult> RequestBook::flows(std::uint64_t first, std::uint64_t end,
                                           const std::optional<Latency>& latency) const {
  std::vector<FlowResult> results;
  for (std::uint32_t flow = 0; has_ports_ && flow < rotation_.flows; ++flow) {
    FlowResult& result =
        results.emplace_back(FlowResult{.flow = flow,
                                        .count = ledger_.count(flow, contact_.is_tagged),
                                        .delivered = outcomes_[flow].answered,
                                        .late = outcomes_[flow].late});
    result.count.messages =
        rotation_.share(flow, first, end) + (tries_charged(flow) * rotation_.burst);
    result.count.lost = outcomes_[flow].lost + tries_charged(flow);
    if (latency) result.gaps = gaps_ ? gaps_->distribution(flow) : latency->gaps;
  }
  rank(results, speed_);
  return results;
}

}  // namespace perftest
