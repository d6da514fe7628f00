#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_eq.h>

#include <algorithm>
#include <boost/core/noncopyable.hpp>
#include <span>
#include <utility>
#include <vector>

#include "backend/fabric/library.h"

namespace perftest {

[[nodiscard]] Fid<fid_cq> open_cq(fid_domain& domain, fi_cq_format format, std::size_t entries,
                                  bool has_events);

// Reports what a read of the CQ has returned, which is neither a count nor -FI_EAGAIN.
[[noreturn, gnu::cold]] void fail_cq_read(fid_cq& cq, ssize_t code);

// A CQ, and the entries that have been read from it but not yet taken. Reading is what drives a
// provider's progress, so it often happens where no completion is wanted.
template <class Entry, fi_cq_format Format>
class CompletionQueue : boost::noncopyable {
 public:
  CompletionQueue(fid_domain& domain, std::size_t entries, bool has_events)
      : cq_(open_cq(domain, Format, entries, has_events)), capacity_(entries), entries_(entries) {}

  [[nodiscard]] fid_cq& cq() const { return *cq_; }
  [[nodiscard]] bool holds_any() const { return head_ != tail_; }

  // The entries stay valid until the next call. Each read takes all that the provider has.
  [[gnu::always_inline]] std::span<const Entry> take(std::size_t most) {
    if (head_ == tail_) {
      Entry* const first = entries_.data();
      const ssize_t count = fi_cq_read(cq_.get(), first, capacity_);
      if (count <= 0) {
        if (count != -FI_EAGAIN && count != 0) fail_cq_read(*cq_, count);
        return {};
      }
      head_ = first;
      tail_ = first + count;
    }
    const std::size_t count =
        most == 1 ? 1 : std::min(most, static_cast<std::size_t>(tail_ - head_));
    head_ += count;
    return {head_ - count, count};
  }

  // It leaves alone what `take` has returned. A read with no room still drives progress.
  void progress() {
    const auto room = static_cast<std::size_t>(entries_.data() + capacity_ - tail_);
    const ssize_t count = fi_cq_read(cq_.get(), tail_, room);
    if (count > 0)
      tail_ += count;
    else if (count != -FI_EAGAIN && count != 0)
      fail_cq_read(*cq_, count);
  }

  // Adds an entry that does not come from the provider.
  void add(const Entry& entry) {
    if (head_ != entries_.data()) {
      tail_ = std::copy(head_, tail_, entries_.data());
      head_ = entries_.data();
    }
    *tail_++ = entry;
  }

  // Reads until `most` entries wait to be taken, or a read finds nothing.
  void gather(std::size_t most) {
    if (head_ == tail_) head_ = tail_ = entries_.data();
    for (const Entry* before = nullptr; tail_ != before && std::cmp_less(tail_ - head_, most);
         progress())
      before = tail_;
  }

 private:
  Fid<fid_cq> cq_;
  std::size_t capacity_;
  std::vector<Entry> entries_;
  Entry* head_ = entries_.data();
  Entry* tail_ = head_;
};

using SendCq = CompletionQueue<fi_cq_entry, FI_CQ_FORMAT_CONTEXT>;
using RecvCq = CompletionQueue<fi_cq_data_entry, FI_CQ_FORMAT_DATA>;

}  // namespace perftest
