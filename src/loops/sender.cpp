#include "loops/sender.h"

#include <array>
#include <deque>

#include "loops/credits.h"

namespace perftest {
namespace {

// A completion's wr_id says whose it is and how many messages it stands for.
constexpr std::uint64_t label_of(std::uint32_t lane, std::uint32_t messages) {
  return (std::uint64_t{messages} << 32U) | lane;
}

template <class Poster>
class LaneSender final : public Sender {
  struct Stream;

 public:
  LaneSender(const LoopContext& context, const StreamConfig& round) : Sender(context, round) {
    const ListShape& list = round.list;
    // soft0 copies as it posts, so a long burst is cut where a stop can be noticed.
    const std::uint64_t lists =
        16 * mebibyte / std::max<std::uint64_t>(round.message.bytes, kibibyte) / list.length;
    longest_burst_ = std::max<std::uint64_t>(lists, 1) * list.length;
    for (const QpContext& lane : context.lanes->qps)
      streams_.push_back(&storage_.emplace_back(lane, round, streams_.size()));

    if (round.credit_depth > 0)
      for (const QpContext& lane : context.lanes->qps) counters_of(lane).granted = 0;
    if (round.per_port) meter_.tell_ports_apart([this] { return second_half(); });
  }

  bool step() override {
    if (filling_) [[unlikely]] {
      if (is_gated_) return step_gated();
      fill();
      return true;
    }
    const std::span<Stream*> credited = collect();
    if (posting_)
      for (Stream* stream : credited)
        while (post_burst(*stream)) {
        }
    return !credited.empty();
  }

  bool drain() override {
    for (Stream* stream : streams_) {
      const std::uint64_t rest = stream->until_signal % round_.list.signal_every;
      const bool has_credit =
          round_.credit_depth == 0 ||
          credit_on(context_.lanes->qps[stream->index], posted_on(*stream)) >= rest;
      if (rest == 0 || stream->room < rest || !has_credit) continue;
      post_singly(*stream, rest);
      count_posted(*stream, rest);
    }
    return completed_ == posted_;
  }

 private:
  struct Stream {
    Stream(const QpContext& lane, const StreamConfig& round, std::size_t position)
        : poster(lane, round.message, round.list),
          index(static_cast<std::uint32_t>(position)),
          until_signal(round.list.signal_every),
          room(round.send_depth),
          to_post(round.timing ? no_limit : round.iterations) {
      poster.label(label_of(index, round.list.signal_every));
    }

    Poster poster;
    std::uint32_t index;
    std::uint32_t until_signal;
    std::uint64_t room;
    std::uint64_t to_post;
    std::uint64_t offset = 0;
  };

  // Polls once, and gives the QPs that have gained room.
  [[gnu::always_inline]] std::span<Stream*> collect() {
    const std::span<const ibv_wc> done = poll(context_.lanes->send_cq, completions_);
    if (done.empty()) return {};
    const Ticks now = context_.clock->now();

    // Neighbours are mostly one QP's, and are credited together.
    Stream** next_credited = credited_.data();
    for (const ibv_wc *next = done.data(), *end = next + done.size(); next != end;) {
      const ibv_wc* const first = next;
      const std::uint64_t label = first->wr_id;
      do {
        check_status(*next);
        ++next;
      } while (next != end && next->wr_id == label);
      const std::uint64_t messages = (label >> 32U) * static_cast<std::uint64_t>(next - first);
      Stream* stream = streams_[static_cast<std::uint32_t>(label)];
      stream->room += messages;
      completed_ += messages;
      *next_credited++ = stream;
    }
    context_.progress->show_sent(completed_);
    observe(now);
    return {credited_.data(), next_credited};
  }

  // Until every queue is full, each burst is followed by taking all completions. Otherwise a device
  // that completes as it posts would leave most of a short run's messages uncounted.
  void fill() override {
    if (is_gated_) {
      filling_ = true;
      return;
    }
    const std::uint64_t enough = posted_ + longest_burst_;
    for (std::size_t full = 0; posted_ < enough;) {
      filling_ = posting_ && full < streams_.size();
      if (!filling_) return;
      full = post_burst(*streams_[next_to_fill_]) ? 0 : full + 1;
      if (++next_to_fill_ == streams_.size()) next_to_fill_ = 0;
    }
    while (!collect().empty()) {
    }
  }

  // The QPs take turns.
  [[gnu::noinline]] bool step_gated() {
    const bool completed = !collect().empty();
    const std::uint64_t before = posted_;
    const std::uint64_t most = longest_burst_;
    std::uint64_t due = before + most;
    if (pacer_) {
      const Ticks now = context_.clock->now();
      if (round_.timing) observe(now);
      await_pace(now);
      due = std::min(due, pacer_->due(now, posted_, round_.timing ? no_limit : total_));
    }
    // Only whole lists are posted.
    if (delivery_)
      due = std::min(due, delivery_->allowed() / round_.list.length * round_.list.length);
    for (std::size_t blocked = 0; posting_ && posted_ < due && blocked < streams_.size();) {
      Stream& stream = *streams_[next_to_fill_];
      if (++next_to_fill_ == streams_.size()) next_to_fill_ = 0;
      longest_burst_ = pacer_ && streams_.size() > 1 ? round_.list.length : due - posted_;
      if (round_.credit_depth > 0)
        longest_burst_ = std::min(longest_burst_,
                                  credit_on(context_.lanes->qps[stream.index], posted_on(stream)));
      blocked = post_burst(stream) ? 0 : blocked + 1;
    }
    longest_burst_ = most;
    return completed || posted_ != before;
  }

  [[nodiscard]] std::uint64_t posted_on(const Stream& stream) const {
    return (round_.timing ? no_limit : round_.iterations) - stream.to_post;
  }

  [[nodiscard]] std::vector<std::uint64_t> posted_on_each() const override {
    std::vector<std::uint64_t> each;
    if (streams_.size() > 1)
      for (const Stream* stream : streams_) each.push_back(posted_on(*stream));
    return each;
  }

  [[nodiscard]] std::uint64_t second_half() const {
    std::uint64_t completed = 0;
    for (const Stream* stream : std::span(streams_).subspan(streams_.size() / 2))
      completed += posted_on(*stream) - (round_.send_depth - stream->room);
    return completed;
  }

  [[nodiscard]] bool awaits_completion() const override {
    const std::uint32_t group = round_.list.signal_every;
    return std::ranges::any_of(
        streams_, [&](const Stream* stream) { return round_.send_depth - stream->room >= group; });
  }

  // False if it had no room, or nothing left to post.
  [[gnu::always_inline]] bool post_burst(Stream& stream) {
    const std::uint32_t length = round_.list.length;
    std::uint64_t count = std::min({stream.room, stream.to_post, longest_burst_});
    if (count < length || context_.stop->raised()) return false;
    if (length > 1) {
      count -= count % length;
      post_lists(stream, count / length);
    } else if (count < stream.to_post) {
      post_singly(stream, count);
    } else {
      post_to_the_end(stream, count);
    }
    count_posted(stream, count);
    return true;
  }

  [[gnu::always_inline]] void count_posted(Stream& stream, std::uint64_t count) {
    stream.room -= count;
    stream.to_post -= count;
    posted_ += count;
  }

  // The two hot loops stay out of line, where they have every register to themselves.
  [[gnu::noinline]] static void post_lists(Stream& stream, std::uint64_t lists) {
    for (; lists != 0; --lists) stream.poster.post_list();
  }

  [[gnu::noinline]] void post_singly(Stream& stream, std::uint64_t count) const {
    const AddressPattern layout = round_.list.layout;
    std::uint64_t offset = stream.offset;
    while (count != 0) {
      // The flag changes only around a signalled message, or never if all are.
      const bool all_signalled = round_.list.signal_every == 1;
      const bool signalled = stream.until_signal == 1;
      std::uint64_t run =
          all_signalled ? count : std::min<std::uint64_t>(count, stream.until_signal - 1);
      if (signalled && !all_signalled) run = 1;
      stream.until_signal = signalled ? round_.list.signal_every
                                      : stream.until_signal - static_cast<std::uint32_t>(run);
      count -= run;
      stream.poster.signal(signalled);
      do {
        stream.poster.post(offset);
        offset = layout.after(offset);
      } while (--run != 0);
    }
    stream.offset = offset;
  }

  // The last message is signalled, for however many are left of its group.
  void post_to_the_end(Stream& stream, std::uint64_t count) const {
    post_singly(stream, count - 1);
    stream.poster.label(label_of(stream.index, round_.list.signal_every - stream.until_signal + 1));
    stream.until_signal = 1;
    post_singly(stream, 1);
  }

  std::deque<Stream> storage_;  // which never moves them
  std::vector<Stream*> streams_;
  std::uint64_t longest_burst_ = 0;
  std::size_t next_to_fill_ = 0;
  bool filling_ = false;

  std::vector<ibv_wc> completions_ = std::vector<ibv_wc>(round_.poll_batch);
  std::vector<Stream*> credited_ = std::vector<Stream*>(round_.poll_batch);
};

}  // namespace

Sender::Sender(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      meter_(context.clock->rate(), round.timing),
      pacer_(Pacer::of(round.pace, context.clock->rate())),
      round_(round),
      is_gated_(pacer_ || round.credit_depth > 0),
      total_(round.iterations * context.lanes->qps.size()),
      awaits_pace_(pacer_ && !round.timing) {}

// Messages that are not signalled have left too, once nothing before them awaits its completion.
void Sender::watch_delivery(Ticks now) {
  const bool is_held = posted_ + round_.list.length > delivery_->allowed();
  delivery_->observe(now, posted_, is_held && !awaits_completion() ? posted_ : completed_);
}

void Sender::begin() {
  const Ticks now = context_.clock->now();
  delivery_ = DeliveryWatch::of(context_, round_, now);
  is_gated_ = is_gated_ || (delivery_ && delivery_->has_credits());
  if (pacer_) meter_.keep_to_bursts(pacer_->burst_ticks());
  meter_.begin(now);
  if (pacer_) pacer_->start(now);
  meter_.may_open({.time = now}, 0);
  context_.series->observe(now, 0);
  fill();
}

void Sender::await_pace(Ticks now) {
  if (!awaits_pace_ || completed_ != total_ || now < pacer_->end_of(total_)) return;
  awaits_pace_ = false;
  meter_.close({.time = now, .messages = completed_});
}

void Sender::next_period() {
  meter_.roll();
  period_is_over_ = false;
}

bool Sender::finished() const {
  if (!round_.timing) return completed_ == total_ && !awaits_pace_;
  if (posting_) return period_is_over_;
  // Past its own deadline, perftest posts no more receives.
  if (round_.role.peer == PeerKind::perftest) return true;
  // Loss can be counted only once all has left. Otherwise one more completion shows that the path
  // outlived the run, and the rest is not worth the wait.
  return (round_.reliable && completed_ > completed_at_deadline_) || !awaits_completion();
}

Count Sender::count(Ticks origin) const {
  Count count{.total = posted_, .span = meter_.span(origin), .by_qp = posted_on_each()};
  if (delivery_) delivery_->add_to(count);
  return count;
}

std::unique_ptr<Sender> make_sender(const LoopContext& context, const StreamConfig& round) {
  return with_poster(round.message,
                     [&]<class Poster>(std::type_identity<Poster>) -> std::unique_ptr<Sender> {
                       return std::make_unique<LaneSender<Poster>>(context, round);
                     });
}

}  // namespace perftest
