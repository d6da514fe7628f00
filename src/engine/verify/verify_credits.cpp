#include "engine/verify/verify_credits.h"

#include <algorithm>
#include <utility>

namespace perftest {
namespace {

// A counter holds the low bits of the round above those of the count. A write of an earlier round
// that arrives late is thus ignored.
constexpr unsigned count_bits = 24;
constexpr std::uint32_t count_mask = (1U << count_bits) - 1;

}  // namespace

VerifyCredits::VerifyCredits(const LoopContext& context, const StreamConfig& config,
                             std::size_t qps, CounterLink* link)
    : progress_(context.progress),
      link_(link),
      round_tag_(config.number << count_bits),
      step_(std::max(config.slots / 4, 1U)),
      counts_{std::vector<Counts>(qps), std::vector<Counts>(qps)} {
  if (link == nullptr && !is_atomic(config.message.operation))
    progress_->needs_quick_credits = true;
}

void VerifyCredits::set(Kind kind, std::uint32_t qp, std::uint64_t count, bool is_last) {
  Counts& counts = counts_.at(index_of(kind))[qp];
  if (std::exchange(counts.own, count) == count) return;
  has_changed_.at(index_of(kind)) = true;
  if (link_ == nullptr) return;
  const bool is_urgent = is_last || count >= counts.urged + step_;
  if (is_urgent) counts.urged = count;
  link_->set(qp, index_of(kind), round_tag_ | (count & count_mask), is_urgent);
}

void VerifyCredits::publish(Kind kind) {
  if (link_ != nullptr || !std::exchange(has_changed_.at(index_of(kind)), false)) return;
  progress_->show(member_of(kind),
                  std::ranges::min(counts_.at(index_of(kind)), {}, &Counts::own).own);
}

void VerifyCredits::publish_all(Kind kind) {
  publish(kind);
  if (link_ != nullptr && std::exchange(has_changed_.at(index_of(kind)), false)) link_->flush_all();
}

bool VerifyCredits::is_publishing(Kind kind) const {
  return link_ != nullptr && link_->is_writing(index_of(kind));
}

std::uint64_t VerifyCredits::from_peer(Kind kind, std::uint32_t qp) {
  if (link_ == nullptr) return progress_->peer(member_of(kind));
  std::uint64_t& known = counts_.at(index_of(kind))[qp].peer;
  const std::uint32_t word = link_->from_peer(qp, index_of(kind));
  if ((word & ~count_mask) == round_tag_) known += (word - known) & count_mask;
  return known;
}

}  // namespace perftest
