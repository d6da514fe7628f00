#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "backend/frames/rx_queue.h"
#include "backend/frames/rx_state.h"

namespace perftest {

// The receiver's inner loop. Once a frame has been classified and counted in full, those that
// follow it in order need only be compared with it. It stops at the first frame that differs.
class SteadyReader {
 public:
  struct Taken {
    std::size_t frames = 0;
    std::uint64_t bytes = 0;
  };

  // Nothing unless this frame, which has been counted, is a plain one of a tagged stream.
  [[nodiscard]] static std::optional<SteadyReader> after(const Arrival& arrival, RxQueue& rx) {
    const ClassifiedFrame& seen = arrival.seen;
    if (!seen.tag || seen.tag->frames_left || seen.tag->opening || seen.pattern_at != 0)
      return std::nullopt;
    const RxFilter& filter = rx.filter();
    SteadyReader reader;
    reader.rx_ = &rx;
    reader.fragment_at_ = seen.ipv4_at + fragment_field_at;
    reader.fragment_mask_ =
        boost::endian::native_to_big(seen.ipv4_at > 0 ? fragment_bits : std::uint16_t{0});
    reader.qp_index_ = arrival.qp_index;
    reader.tag_at_ = seen.payload_at;
    reader.tag_head_ = raw_at<std::uint64_t>(&arrival.frame[seen.payload_at]);
    // Without ports there is one flow, and any field that never changes can stand for its port.
    reader.port_at_ = filter.own.has_ports() ? seen.transport_at + 2 : seen.payload_at;
    reader.first_port_ = read16(arrival.frame, reader.port_at_) - seen.flow;
    const bool is_in_range =
        arrival.size >= filter.smallest_size && arrival.size <= filter.largest_size;
    reader.least_bytes_ =
        (is_in_range ? filter.smallest_size : arrival.size) - rx.unscattered_bytes();
    reader.most_extra_bytes_ = is_in_range ? filter.largest_size - filter.smallest_size : 0;
    return reader;
  }

  // A built-in device may put each frame's arrival time in its completion. Otherwise it is
  // `now_ns`.
  Taken take(std::span<const ibv_wc> completions, RxState& state,
             std::optional<std::uint32_t> now_ns) const {
    SequenceTracker::Run run = state.begin_run();
    completions = completions.first(std::min<std::uint64_t>(completions.size(), run.room));
    Taken taken =
        now_ns ? count<false>(completions, run, *now_ns) : count<true>(completions, run, 0);
    state.end_run(run);
    taken.bytes += taken.frames * (least_bytes_ + rx_->unscattered_bytes());
    rx_->replace_all(completions.first(taken.frames));
    return taken;
  }

 private:
  template <class Word>
  static Word raw_at(const std::uint8_t* bytes) {
    Word word = 0;
    std::memcpy(&word, bytes, sizeof(word));
    return word;
  }

  // The flow schedule's last two bytes are read with the number, and are as in the head.
  [[nodiscard]] std::uint64_t numbered(std::uint64_t sequence) const {
    return boost::endian::big_to_native(tag_head_) << 48U | sequence;
  }
  [[nodiscard]] bool is_tag(const std::uint8_t* tag, std::uint64_t number) const {
    return raw_at<std::uint64_t>(tag) == tag_head_ &&
           boost::endian::load_big_u64(tag + 6) == number;
  }

  static std::uint32_t sent_ns(const std::uint8_t* tag) {
    return boost::endian::load_big_u32(tag + Tag::bytes);
  }

  // The bytes that it returns are those beyond the least size.
  template <bool HasArrivalTimes>
  Taken count(std::span<const ibv_wc> completions, SequenceTracker::Run& run,
              std::uint32_t now_ns) const {
    if (rx_->filter().flows == 1 && most_extra_bytes_ == 0)
      return {.frames = count_alike<HasArrivalTimes>(completions, run, now_ns)};
    return count_varied<HasArrivalTimes>(completions, run, now_ns);
  }

  // Both loops call nothing and work on copies, so that their values stay in registers.
  template <bool HasArrivalTimes>
  [[gnu::noinline]] std::size_t count_alike(std::span<const ibv_wc> completions,
                                            SequenceTracker::Run& run, std::uint32_t now_ns) const {
    if (!run.continues(0, qp_index_)) return 0;
    const SteadyReader own = *this;
    const auto port = boost::endian::native_to_big(static_cast<std::uint16_t>(first_port_));
    std::uint64_t number = numbered(run.next);
    Jitter jitter = run.jitter_on(0);
    for (const ibv_wc& completion : completions) {
      if (completion.status != IBV_WC_SUCCESS || completion.byte_len != own.least_bytes_) break;
      const RxSlot& slot = RxSlot::with_id(completion.wr_id);
      const std::uint8_t* const tag = slot.frame() + own.tag_at_;
      if (slot.qp_index != own.qp_index_ ||
          raw_at<std::uint16_t>(slot.frame() + own.port_at_) != port || !own.is_tag(tag, number))
        break;
      ++number;
      jitter.add(sent_ns(tag), HasArrivalTimes ? completion.imm_data : now_ns);
    }
    const std::uint64_t frames = number - numbered(run.next);
    if (frames > 0) run.enter_all(0, frames, jitter);
    return frames;
  }

  template <bool HasArrivalTimes>
  [[gnu::noinline]] Taken count_varied(std::span<const ibv_wc> completions,
                                       SequenceTracker::Run& whole_run,
                                       std::uint32_t now_ns) const {
    const SteadyReader own = *this;
    SequenceTracker::Run run = whole_run;
    std::uint64_t extra_bytes = 0;
    for (const ibv_wc& completion : completions) {
      const std::uint32_t extra = completion.byte_len - own.least_bytes_;
      if (completion.status != IBV_WC_SUCCESS || extra > own.most_extra_bytes_) break;
      const RxSlot& slot = RxSlot::with_id(completion.wr_id);
      const std::uint8_t* const tag = slot.frame() + own.tag_at_;
      const std::uint32_t flow =
          boost::endian::load_big_u16(slot.frame() + own.port_at_) - own.first_port_;
      if ((raw_at<std::uint16_t>(slot.frame() + own.fragment_at_) & own.fragment_mask_) != 0 ||
          !own.is_tag(tag, own.numbered(run.next)) || !run.continues(flow, slot.qp_index))
        break;
      run.enter(flow, sent_ns(tag), HasArrivalTimes ? completion.imm_data : now_ns);
      extra_bytes += extra;
    }
    return {run.next - std::exchange(whole_run, run).next, extra_bytes};
  }

  RxQueue* rx_ = nullptr;
  std::uint64_t tag_head_ = 0;  // These bytes hold the magic number, the flags and the schedule.
  std::uint64_t tag_at_ = 0;
  std::uint64_t port_at_ = 0;
  std::uint64_t fragment_at_ = 0;
  std::uint16_t fragment_mask_ = 0;
  std::uint32_t first_port_ = 0;
  std::uint32_t qp_index_ = 0;
  std::uint32_t least_bytes_ = 0;
  std::uint32_t most_extra_bytes_ = 0;
};

}  // namespace perftest
