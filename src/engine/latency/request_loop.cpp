#include "engine/latency/request_loop.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace perftest {
namespace {

// A lost request keeps its entry until it is given up, while later ones go on.
std::size_t entries_for(const StreamConfig& config, std::uint64_t max_outstanding) {
  if (config.reliable || !config.requests.load) return max_outstanding;
  return max_outstanding + static_cast<std::size_t>(std::min(*config.requests.load / 4, 1e6));
}

}  // namespace

RequestLoop::RequestLoop(const LoopContext& context, const StreamConfig& config,
                         std::unique_ptr<RequestPayload> payload)
    : context_(context),
      config_(config),
      rate_(context.clock->rate()),
      payload_(std::move(payload)),
      limit_(config.added_warm_up + config.iterations, config.timing, rate_),
      loss_timer_(rate_, config.message.bytes, false),
      running_(rate_),
      pacer_(Pacer::of(config.send.pace, rate_)),
      per_request_(config.requests.messages_per_request),
      max_outstanding_(config.requests.load || config.requests.burst ? payload_->max_outstanding()
                                                                     : 1),
      outstanding_(entries_for(config, max_outstanding_)),
      samples_(config.requests.keeps_samples ? config.iterations / per_request_ : 0) {
  const RequestConfig& requests = config.requests;
  if (requests.load) {
    load_.offered_per_second = *requests.load;
    schedule_.emplace(rate_.per_second / *requests.load, requests.arrivals == Arrivals::poisson,
                      std::random_device()(), requests.load_phase);
  }
  if (requests.has_timestamps) split_samples_.emplace(Samples(0), Samples(0));
}

void RequestLoop::begin(const Opening& opening) {
  const auto after_opening = [&](std::uint64_t messages) {
    return messages - std::min(messages, opening.messages);
  };
  opening_ = opening.messages;
  if (opening.loss_timer) loss_timer_ = *opening.loss_timer;
  if (!limit_.is_timed()) limit_.end_after(after_opening(limit_.count()));
  warm_up_end_ = after_opening(config_.added_warm_up);
  const std::uint64_t unmeasured =
      config_.added_warm_up + (config_.requests.left_out * per_request_);
  first_measured_ = after_opening(unmeasured) / per_request_;
  if (const auto sample = opening.round_trip;
      sample && samples_.record(*sample, unmeasured == 0 && !schedule_ && !split_samples_))
    payload_->sampled(std::nullopt, *sample);

  started_at_ = last_answer_at_ = schedule_origin_ = had_room_at_ = context_.clock->now();
  if (pacer_) pacer_->start(started_at_);
  if (warm_up_end_ == 0) end_warm_up(started_at_);
}

void RequestLoop::end_warm_up(Ticks now) {
  warmed_up_at_ = now;
  limit_.start_clock(now);
  paced_from_ = released_ = posted_;
  warm_up_end_ = 0;
  if (pacer_) pacer_->start(now);
}

void RequestLoop::run(Ticks start) {
  context_.wait->until_time(start);
  const auto opening = payload_->open();
  if (!opening) return;
  begin(*opening);
  Ticks busy_at = started_at_;
  for (std::uint32_t empty_polls = 0; !context_.stop->raised();) {
    // The time is read before the poll, so that being descheduled here loses no request.
    const Ticks now = last_reading_ = context_.clock->now();
    context_.series->observe(now, answered_ * per_request_);
    const bool has_heard = payload_->collect(*this);
    const Ticks running = running_.at(now);
    retire(has_heard ? Ticks{} : running);
    const bool has_posted = post_due(now);
    if (posted_ >= limit_.count() && oldest_ == requests_ && payload_->is_quiet()) return;
    if (has_posted || has_heard)
      busy_at = now;
    else if (++empty_polls % context_.wait->polls() == 0)
      context_.wait->rest(busy_at, wake_at(now));
  }
}

// A raw server needs the closing messages to know that the run is over.
void RequestLoop::finish() {
  if (posted_ == 0) return;
  if (!is_closing_) limit_.end_after(posted_ + payload_->closing_messages());
  is_closing_ = true;
  for (const Instant deadline = steady_now() + std::chrono::seconds(1);
       payload_->closing_messages() > 0 && steady_now() < deadline &&
       (posted_ < limit_.count() || !payload_->is_quiet());) {
    payload_->collect(*this);
    if (posted_ < limit_.count() &&
        payload_->prepare(posted_, {limit_.count() - posted_ - 1, true}) && payload_->post())
      ++posted_;
  }
}

// The count of messages that may have been posted by now.
std::uint64_t RequestLoop::released(Ticks now) {
  if (schedule_) return posted_ + (is_closing_ || scheduled_at() <= now ? 1 : 0);
  const bool is_settled = oldest_ == requests_;
  // The warm-up's bursts end before the measured ones start.
  if (warm_up_end_ != 0 && posted_ == warm_up_end_ && is_settled) end_warm_up(now);
  const std::uint64_t end = warm_up_end_ != 0 ? warm_up_end_ : limit_.count();
  if (pacer_) return paced_from_ + pacer_->due(now, posted_ - paced_from_, end - paced_from_);
  if (released_ == posted_ && is_settled && (now >= resume_at_ || is_closing_))
    released_ = std::min(end, released_ + config_.requests.burst.value_or(1));
  return released_;
}

// Waking up takes time. So with no answer to wait for, the loop wakes early and spins until it
// posts.
Ticks RequestLoop::wake_at(Ticks now) const {
  Ticks due = resume_at_;
  if (schedule_) due = scheduled_at();
  if (pacer_) due = pacer_->end_of(posted_ - paced_from_);
  if (posted_ >= limit_.count()) return Ticks::never();
  if (oldest_ != requests_) return due > now ? due : Ticks::never();
  return due - std::min(due, ticks(std::chrono::microseconds(200)));
}

bool RequestLoop::has_room_for(std::uint64_t message) const {
  const std::uint64_t request = message / per_request_;
  return request - oldest_ < outstanding_.size() &&
         request - std::max(oldest_, overtaken_) < max_outstanding_;
}

// It posts one list at most, so that answers are looked for between lists.
bool RequestLoop::post_due(Ticks now) {
  if (posted_ >= limit_.count()) return false;
  const Ticks due = schedule_ && !is_closing_ ? scheduled_at() : now;
  // A backlog gets a second to drain, so that a stall at the very end counts too.
  const Ticks ends_at = limit_.edges().ends_at;
  if (!is_closing_ && (due >= ends_at || now >= ends_at + ticks(std::chrono::seconds(1))))
    close(due);
  const std::uint64_t end = limit_.count();
  const std::uint64_t released_end = std::min(released(now), end);
  if (posted_ >= released_end) return false;
  if (end - posted_ == payload_->closing_messages() && !has_probed_ &&
      payload_->wants_to_probe(requests_)) {
    if (oldest_ == requests_) probe_flows(due);
    return false;
  }

  std::uint64_t prepared = posted_;
  for (const std::uint64_t last = std::min(released_end, posted_ + config_.send.list);
       prepared < last && has_room_for(prepared) &&
       payload_->prepare(prepared, {end - prepared - 1, released_end == end});)
    ++prepared;
  const Ticks posted_at = context_.clock->now();
  if (prepared == posted_ || !payload_->post()) {
    if (!std::exchange(was_blocked_, true) && due >= had_room_at_) blocked_since_ = now;
    return false;
  }
  posted_ = prepared;
  enter_requests(due, posted_at);
  return true;
}

// A request is timed from the post of its last message.
void RequestLoop::enter_requests(Ticks due, Ticks posted_at) {
  const Ticks timed_from = schedule_ ? due : posted_at;
  const Edges edges = limit_.edges();
  for (; requests_ < posted_ / per_request_; ++requests_) {
    const bool is_measured = !is_closing_ && requests_ >= first_measured_ &&
                             timed_from >= edges.opens_at && timed_from < edges.closes_at;
    outstanding(requests_) = {.timed_from = timed_from,
                              .posted_at = posted_at,
                              .posted_running = running_.at(posted_at),
                              .is_measured = is_measured,
                              .is_settled = false};
    if (is_measured && measured_++ == 0) span_start_ = timed_from;
    if (schedule_) keep_schedule(due, posted_at, is_measured);
  }
  if (schedule_ && posted_ == warm_up_end_) end_warm_up(due);
}

// A request is the generator's own fault if it left a whole inter-arrival time after it could have.
void RequestLoop::keep_schedule(Ticks due, Ticks posted_at, bool is_measured) {
  if (std::exchange(was_blocked_, false)) had_room_at_ = posted_at;
  schedule_->advance();
  if (!is_measured) return;
  span_end_ = std::max(span_end_, std::min(limit_.edges().closes_at, scheduled_at()));
  const Ticks leeway =
      std::max(ticks(std::chrono::microseconds(10)),
               Ticks{static_cast<std::uint64_t>(rate_.per_second / load_.offered_per_second)});
  if (due < had_room_at_ && due + leeway >= blocked_since_)
    ++load_.held;
  else if (posted_at > due + leeway)
    ++load_.late;
}

// The schedule and the measured span both leave this pause out.
void RequestLoop::probe_flows(Ticks due) {
  has_probed_ = true;
  payload_->probe_flows();
  if (is_closing_) return;
  const Ticks now = context_.clock->now();
  schedule_origin_ = schedule_origin_ + (now - due);
  if (measured_ == 0) return;
  span_start_ = span_start_ + (now - std::min(now, std::max(due, span_end_)));
  span_end_ = now;
}

void RequestLoop::close(Ticks due) {
  is_closing_ = true;
  limit_.end_after(posted_ + payload_->closing_messages());
  const Edges edges = limit_.edges();
  if (!schedule_ || due >= edges.closes_at) return;
  const double seconds = rate_.seconds(edges.closes_at - std::max(due, edges.opens_at));
  load_.unsent =
      static_cast<std::uint64_t>(std::max(1.0, std::round(seconds * load_.offered_per_second)));
  span_end_ = std::max(span_end_, edges.closes_at);
}

bool RequestLoop::take_answer(std::uint64_t request, Ticks now) {
  last_answer_at_ = now;
  requests_at_last_answer_ = requests_;
  if (request < oldest_ || request >= requests_ || outstanding(request).is_settled) return false;
  Outstanding& answered = outstanding(request);
  answered.is_settled = true;
  overtaken_ = std::max(overtaken_, request);
  resume_at_ = now + ticks(config_.requests.think_time);
  context_.progress->show_sent(++answered_ * per_request_);
  const Ticks sample = now - answered.timed_from;
  slowest_ = std::max(slowest_, now - answered.posted_at);
  if (context_.live != nullptr) context_.live->record(sample.count);
  if (!samples_.record(sample, answered.is_measured)) return true;
  span_end_ = std::max(span_end_, now);
  payload_->sampled(request, sample);
  if (split_samples_) split(sample, now - answered.posted_at, now);
  return true;
}

// The device's clock is taken to have been read half-way through the call. A timestamp that lies
// outside its round trip by more than that reading can be off is counted, and gives no sample.
void RequestLoop::split(Ticks sample, Ticks round_trip, Ticks seen_at) {
  const Ticks before = context_.clock->now();
  const double age = payload_->answer_age() * rate_.per_second;
  const Ticks half_call{(context_.clock->now() - before).count / 2};
  const double told = age - static_cast<double>((before + half_call - seen_at).count);
  const double possible = std::clamp(told, 0.0, static_cast<double>(round_trip.count));
  constexpr std::chrono::nanoseconds coarsest_step(100);
  if (std::abs(told - possible) >
      static_cast<double>((before - seen_at + half_call + ticks(coarsest_step)).count)) {
    ++impossible_timestamps_;
    return;
  }
  const Ticks in_host{static_cast<std::uint64_t>(possible)};
  split_samples_->first.record(sample - in_host);
  split_samples_->second.record(in_host);
}

// Passes over the requests that have been answered, and gives up those that are overdue.
void RequestLoop::retire(Ticks running) {
  for (; oldest_ < requests_; ++oldest_) {
    const Outstanding& oldest = outstanding(oldest_);
    if (oldest.is_settled) continue;
    if (config_.reliable ||
        running <= oldest.posted_running + loss_timer_.timeout(slowest_, answered_ + lost_ == 0))
      return;
    ++lost_;
    payload_->lost(oldest_, running, running - oldest.posted_running);
  }
}

SideCounts RequestLoop::counts() const {
  SideCounts counts{.size_bytes = config_.message.bytes,
                    .sent = Count{.total = opening_ + posted_},
                    .pings_lost = lost_};
  const LastArrival last{answered_, requests_at_last_answer_,
                         rate_.seconds(last_answer_at_ - started_at_)};
  if (oldest_ == requests_) counts.stopped_at = last.outage_time(requests_);
  payload_->add_to(counts);
  *counts.pings_lost += load_.unsent;
  return counts;
}

std::optional<Measurement> RequestLoop::measurement(const SideCounts& local,
                                                    const SideCounts& remote) {
  LatencyKind kind =
      is_fetch(config_.message.operation) ? LatencyKind::round_trip : LatencyKind::half_round_trip;
  if (schedule_) kind = LatencyKind::from_due;
  const std::uint64_t sent = opening_ + posted_;
  Measurement result{
      .size_bytes = local.size_bytes,
      .messages = limit_.is_timed() ? measured_ : sent - std::min(sent, config_.added_warm_up),
      .lost = local.pings_lost,
      .latency = samples_.take(kind, rate_),
      .partial = local.partial || remote.partial,
      .impossible_timestamps = impossible_timestamps_};
  if (!result.latency && result.partial && lost_ == 0) return std::nullopt;
  if (schedule_) result.load = load_;

  if (config_.requests.burst && warm_up_end_ == 0 && last_reading_ > warmed_up_at_) {
    // The rate of bursts is of all their messages, and a paced one's last burst has its whole time.
    const Ticks paced_end = pacer_ && !result.partial ? pacer_->end_of(result.messages) : Ticks{};
    result.seconds = rate_.seconds(std::max(last_reading_, paced_end) - warmed_up_at_);
    result.messages_per_second = static_cast<double>(result.messages) / *result.seconds;
    result.outward_per_second = result.messages_per_second;
  } else if (result.latency && span_end_ > span_start_) {
    result.seconds = rate_.seconds(span_end_ - span_start_ + ticks(config_.requests.think_time));
    result.messages_per_second =
        static_cast<double>(result.latency->samples.count()) / *result.seconds;
  }
  if (auto first = split_samples_ ? split_samples_->first.take(LatencyKind::round_trip, rate_)
                                  : std::nullopt)
    result.split = std::make_shared<const Split>(
        Split{std::move(*first), *split_samples_->second.take(LatencyKind::round_trip, rate_)});
  payload_->add_to(result, local, remote);
  return result;
}

}  // namespace perftest
