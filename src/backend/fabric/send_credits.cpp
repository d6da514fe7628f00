#include "backend/fabric/send_credits.h"

#include <rdma/fi_tagged.h>

#include <algorithm>
#include <limits>

namespace perftest {
namespace {

constexpr std::uint64_t credit_tag = 2;
constexpr std::uint32_t messages_per_credit = 64;

// By default this is within the depth of the peer's receive queue.
std::int64_t window_of(const StreamPlan& plan) {
  if (!plan.fabric->has_credits) return std::numeric_limits<std::int64_t>::max();
  return std::max(plan.queues.send_depth, 256U) + (2 * messages_per_credit);
}

}  // namespace

SendCredits::SendCredits(EndpointSet& set)
    : set_(&set), endpoints_(set.buffers().size(), {.room = window_of(set.plan())}) {
  if (!set.plan().fabric->has_credits) return;
  owed_.reserve(endpoints_.size() * 256);
  if (!set.plan().role.sends) return;
  for (std::uint32_t index = 0; index < endpoints_.size() * FabricPlan::credit_receives; ++index) {
    Request& request = *unposted_.emplace_back(set.receives().next());
    set.receives().take(request);
    request.qp = index / FabricPlan::credit_receives;
    request.is_for_credit = true;
  }
}

void SendCredits::post_receives() {
  for (; !unposted_.empty(); unposted_.pop_back()) {
    Request& request = *unposted_.back();
    const Endpoint& endpoint = set_->endpoints()[request.qp];
    const ssize_t code =
        fi_trecv(endpoint.ep, &request.operand, sizeof(request.operand),
                 endpoint.requests_descriptor, FI_ADDR_UNSPEC, credit_tag, 0, &request);
    if (code == 0) continue;
    take_refusal(*set_, code);
    return;
  }
}

// A side that also receives finds its credits as it polls for messages.
void SendCredits::collect() {
  if (!set_->plan().role.receives)
    for (const fi_cq_data_entry& entry : set_->recv_cq().take(Queues::poll_batch))
      static_cast<void>(take(Request::of(entry.op_context)));
  post_receives();
}

bool SendCredits::take(Request& request) {
  if (!request.is_for_credit) return false;
  room(request.qp) += messages_per_credit;
  unposted_.push_back(&request);
  return true;
}

void SendCredits::count_arrival(std::uint32_t qp) {
  if (++endpoints_[qp].arrived % messages_per_credit == 0) owed_.push_back(qp);
}

void SendCredits::give_owed() {
  post_receives();
  for (constexpr std::uint64_t payload = 0; !owed_.empty(); owed_.pop_back()) {
    const Endpoint& endpoint = set_->endpoints()[owed_.back()];
    const ssize_t code =
        fi_tinject(endpoint.ep, &payload, sizeof(payload), endpoint.peer, credit_tag);
    if (code == 0) continue;
    take_refusal(*set_, code);
    return;
  }
}

}  // namespace perftest
