#include "run/witness.h"

#include <algorithm>
#include <ctime>

#include "host/pause_counters.h"

namespace perftest {
namespace {

Duration time_on_cpu() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Witness::Witness(const Plan& plan, const Station& station)
    : plan_(&plan), folders_(station.port().folders()) {
  if (RawPort* port = station.device().raw())
    if (const auto interface = port->interface(station.port().number)) interface_ = interface->name;
  at_first_ = counters();
  conditions_ = read_conditions(folders_, current_cpu());
  conditions_.mtu_bytes = plan.path.mtu_bytes;
}

Counters Witness::counters() const {
  Counters counters = folders_.device.empty() ? Counters() : read_trouble_counters(folders_.port);
  if (interface_) counters.merge(read_pause_counters(*interface_));
  return counters;
}

void Witness::loop_begins() {
  ran_before_ = time_on_cpu();
  began_at_ = steady_now();
}

void Witness::loop_ended() {
  const Duration elapsed = steady_now() - began_at_;
  const Duration absent = std::max(elapsed - (time_on_cpu() - ran_before_), Duration::zero());
  conditions_.loop_seconds = conditions_.loop_seconds.value_or(0) + in_seconds(elapsed);
  // With events it sleeps by choice.
  if (!plan_->queues.events)
    conditions_.descheduled_seconds =
        conditions_.descheduled_seconds.value_or(0) + in_seconds(absent);
}

void Witness::stream_ended(const Tally& tally, const Pulse& pulse) {
  const bool runs_flat_out =
      !plan_->workload.test.is_latency() && plan_->paces.empty() && !plan_->queues.events;
  if (!runs_flat_out || !tally.sent || tally.sent->total == 0) return;
  const auto messages = static_cast<double>(tally.sent->total);
  const auto polls = static_cast<double>(pulse.empty_polls());
  if (conditions_.sent_messages &&
      polls / messages > *conditions_.empty_polls / *conditions_.sent_messages)
    return;
  conditions_.sent_size_bytes = tally.size_bytes;
  conditions_.sent_messages = messages;
  conditions_.empty_polls = polls;
}

Conditions Witness::end_period() {
  const Conditions period = conditions_;
  conditions_.loop_seconds = conditions_.descheduled_seconds = std::nullopt;
  return period;
}

Conditions Witness::conditions() const {
  Conditions conditions = conditions_;
  // One that was reset meanwhile has no change to give.
  for (const auto& [name, value] : counters())
    if (const auto first = at_first_.find(name); first != at_first_.end() && value >= first->second)
      conditions.counters[name] = value - first->second;
  return conditions;
}

}  // namespace perftest
