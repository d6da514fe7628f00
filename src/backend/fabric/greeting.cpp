#include <array>
#include <boost/endian/conversion.hpp>
#include <numeric>
#include <random>

#include "backend/fabric/connect.h"

namespace perftest {
namespace {

// One 8-byte message on each endpoint, in either direction.
class Greetings {
 public:
  explicit Greetings(const ConnectContext& context) : context_(&context), set_(context.set) {}

  void post_receives() {
    post_on_each(set_->receives(), set_->recv_header().prefix_bytes,
                 [](fid_ep* ep, const fi_msg& message, Request& /*request*/) {
                   return fi_recvmsg(ep, &message, FI_COMPLETION);
                 });
  }

  // Each of these two returns the sum of the payloads.
  std::uint64_t send() {
    std::random_device entropy;
    std::uint64_t sum = 0;
    post_on_each(set_->sends(), set_->send_header().prefix_bytes,
                 [&](fid_ep* ep, const fi_msg& message, Request& request) {
                   request.operand = (std::uint64_t{entropy()} << 32U) | entropy();
                   const ssize_t code =
                       fi_sendmsg(ep, &message, FI_COMPLETION | set_->info().tx_attr->op_flags);
                   if (code == 0) sum += boost::endian::little_to_native(request.operand);
                   return code;
                 });
    static_cast<void>(collect(set_->send_cq(), set_->sends()));
    return sum;
  }

  std::uint64_t receive() { return collect(set_->recv_cq(), set_->receives()); }

 private:
  // An endpoint is busy while it connects, so they all take turns.
  void post_on_each(RequestPool& pool, std::uint32_t prefix_bytes, const auto& post) {
    std::vector<std::size_t> waiting(set_->endpoints().size());
    std::iota(waiting.begin(), waiting.end(), 0);
    const auto is_taken = [&](std::size_t qp) {
      const Endpoint& endpoint = set_->endpoints()[qp];
      Request& request = *pool.next();
      const std::array parts{iovec{request.header(), prefix_bytes},
                             iovec{&request.operand, sizeof(request.operand)}};
      std::array descriptors{endpoint.requests_descriptor, endpoint.requests_descriptor};
      const std::size_t first = prefix_bytes > 0 ? 0 : 1;
      const ssize_t code = post(
          endpoint.ep,
          fi_msg{.msg_iov = &parts.at(first),
                 .desc = endpoint.requests_descriptor != nullptr ? descriptors.data() : nullptr,
                 .iov_count = parts.size() - first,
                 .addr = endpoint.peer,
                 .context = &request},
          request);
      if (code == 0)
        pool.take(request);
      else if (code == -FI_EAGAIN)
        set_->progress();
      else
        throw context_->cannot_reach(fabric_library().strerror(static_cast<int>(-code)));
      return code == 0;
    };
    context_->poll_until([&] {
      std::erase_if(waiting, is_taken);
      return waiting.empty();
    });
  }

  std::uint64_t collect(auto& cq, RequestPool& pool) {
    std::uint64_t sum = 0;
    std::size_t left = set_->endpoints().size();
    context_->poll_until([&] {
      set_->progress();
      for (const auto& entry : cq.take(left)) {
        Request& request = Request::of(entry.op_context);
        sum += boost::endian::little_to_native(request.operand);
        pool.give_back(request);
        --left;
      }
      return left == 0;
    });
    return sum;
  }

  const ConnectContext* context_;
  EndpointSet* set_;
};

// The secret is sent only once, since a second copy could arrive during the test.
void probe_client(const ConnectContext& context, Greetings& greetings, bool is_server) {
  if (!is_server) greetings.post_receives();
  context.peer->synchronise();
  if (!is_server) {
    context.peer->send_probe({.secret = greetings.receive()});
    return;
  }
  const std::uint64_t secret = greetings.send();
  const auto answer = context.peer->await_probe(context.control->timeout);
  if (!answer || answer->secret != secret)
    throw Error("the client's address did not answer a probe",
                "this server sends datagrams only to one that does", "check the path");
}

}  // namespace

void greet_peer(const ConnectContext& context) {
  const StreamPlan& plan = context.set->plan();
  const bool is_server = plan.role.side == Side::server;
  Greetings greetings(context);
  if (plan.workload.transport == Transport::dgram && context.control->probes_client)
    probe_client(context, greetings, is_server);
  if (plan.workload.transport != Transport::rdm) return;
  try {
    greetings.post_receives();
    // The server sends only to a client that has reached it.
    if (is_server) greetings.receive();
    greetings.send();
    if (!is_server) greetings.receive();
  } catch (const Error& problem) {
    if (!problem.is_on_path()) throw;
    throw context.peer->absence().value_or(context.cannot_reach(problem.what()));
  }
}

}  // namespace perftest
