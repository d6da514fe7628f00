#include "run/receiver_drops.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>
#include <utility>

#include "host/counters.h"
#include "host/interface.h"

namespace perftest {
namespace {

constexpr const char* no_receive_counter = "hw_counters/out_of_buffer";

}  // namespace

ReceiverDrops::ReceiverDrops(const Plan& plan, const LocalHost& local_host) : plan_(&plan) {
  const Workload& workload = plan.measured().workload;
  const bool has_credits = workload.reports_arrivals && !workload.tests_overload(0);
  if (workload.reliable() || !plan.measured().role.receives || has_credits) return;
  if (workload.searches()) interface_ = local_host.ports().front().interface;
  for (const PortInfo& port : local_host.ports())
    if (std::error_code absent;
        std::filesystem::exists(port.folder() + '/' + no_receive_counter, absent) &&
        std::ranges::count(port_folders_, port.folder()) == 0)
      port_folders_.push_back(port.folder());
}

void ReceiverDrops::begin_round() {
  before_ = adapters_count();
  if (interface_) interface_before_ = receive_drops(*interface_);
}

std::uint64_t ReceiverDrops::by_interface() const {
  const std::uint64_t now = interface_ ? receive_drops(*interface_) : 0;
  return now - std::min(now, interface_before_);
}

std::uint64_t ReceiverDrops::adapters_count() const {
  std::uint64_t sum = 0;
  for (const std::string& folder : port_folders_)
    sum += read_counters(folder, std::array{std::string(no_receive_counter)}).front();
  return sum;
}

std::optional<std::uint64_t> ReceiverDrops::in(const SideCounts& own) {
  if (own.strays && own.strays->dropped_from_ring) return own.strays->dropped_from_ring;
  if (port_folders_.empty() || !own.received) return std::nullopt;
  // The counter is the whole port's, so it is believed only if our own queue may have run out.
  const bool may_have_run_out = 2 * own.received->backlog >= plan_->measured().queues.receive_depth;
  if (may_have_run_out && !plan_->measured().workload.is_one_endless_round())
    std::this_thread::sleep_for(counter_cache_time(port_folders_.front()));
  // It is read in any case, so that one period's count cannot excuse the loss of a later one.
  const std::uint64_t now = adapters_count();
  const std::uint64_t gain = now - std::min(now, std::exchange(before_, now));
  return may_have_run_out ? gain : 0;
}

}  // namespace perftest
