#include "engine/stream/counter_link.h"

#include <algorithm>
#include <atomic>
#include <boost/endian/conversion.hpp>
#include <utility>

namespace perftest {

CounterLink::CounterLink(std::span<const QpBuffers> buffers, Write write, Poll poll)
    : buffers_(buffers),
      write_(std::move(write)),
      poll_(std::move(poll)),
      counters_(buffers.size() * CounterBlock::counters) {
  urgent_.reserve(counters_.size());
}

std::uint32_t CounterLink::from_peer(std::uint32_t qp, std::uint32_t counter) const {
  return boost::endian::little_to_native(
      std::atomic_ref(buffers_[qp].counters->from_peer.at(counter))
          .load(std::memory_order_acquire));
}

void CounterLink::clear_from_peer(std::uint32_t counter) const {
  for (const QpBuffers& buffers : buffers_) buffers.counters->from_peer.at(counter) = 0;
}

void CounterLink::set(std::uint32_t qp, std::uint32_t counter, std::uint32_t value,
                      bool is_urgent) {
  const std::uint32_t index = (qp * CounterBlock::counters) + counter;
  Counter& own = counters_[index];
  own.value = value;
  own.is_changed = true;
  if (is_urgent && !std::exchange(own.is_urgent, true)) urgent_.push_back(index);
}

void CounterLink::flush_all() {
  for (std::uint32_t index = 0; index < counters_.size(); ++index)
    if (Counter& own = counters_[index]; own.is_changed && !std::exchange(own.is_urgent, true))
      urgent_.push_back(index);
  flush();
}

void CounterLink::write_urgent() {
  if (polls_) poll_(*this);
  std::erase_if(urgent_, [this](std::uint32_t index) { return try_write(index); });
}

// Each write in flight has a source word of its own. Otherwise the adapter could read a newer count
// than the messages before the write justify.
bool CounterLink::try_write(std::uint32_t index) {
  Counter& own = counters_[index];
  if (own.posted - own.completed == CounterBlock::most_in_flight) return false;
  const std::uint32_t qp = index / CounterBlock::counters;
  const std::uint32_t counter = index % CounterBlock::counters;
  std::uint32_t& source =
      buffers_[qp].counters->sources.at(counter).at(own.posted++ % CounterBlock::most_in_flight);
  source = boost::endian::native_to_little(own.value);
  own.is_changed = own.is_urgent = false;
  ++in_flight_.at(counter);
  write_(qp, own_mark | index, &source, counter);
  return true;
}

bool CounterLink::is_writing(std::uint32_t counter) const {
  return in_flight_.at(counter) > 0 || std::ranges::any_of(urgent_, [&](std::uint32_t index) {
           return index % CounterBlock::counters == counter;
         });
}

void CounterLink::completed(std::uint64_t id, std::uint64_t times) {
  const std::uint64_t index = id & ~own_mark;
  counters_[index].completed += static_cast<std::uint32_t>(times);
  in_flight_.at(index % CounterBlock::counters) -= times;
}

}  // namespace perftest
