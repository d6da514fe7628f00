#pragma once

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <limits>
#include <vector>

#include "backend/fabric/send_credits.h"

namespace perftest {

// The two ends of a QP use one tag, so that every receive matches.
inline constexpr std::uint64_t message_tag = 1;

// The completion of a request with this id is not passed on.
inline constexpr std::uint64_t unsignalled_id = std::numeric_limits<std::uint64_t>::max();

// The engine's `SendQueue` on one endpoint. A message that completes always names its level in its
// flags, since the short calls of some providers ignore the endpoint's.
class FabricSendQueue : boost::noncopyable {
 public:
  static constexpr bool may_be_busy = true;

  FabricSendQueue(EndpointSet& set, SendCredits& credits, std::uint32_t qp,
                  const MessageShape& shape);

  // Whether a message of this shape is sent with fi_inject itself.
  [[nodiscard]] static bool is_plain_inject(const EndpointSet& set, const MessageShape& shape);

  void set_id(std::uint64_t id) { id_ = id; }
  void set_signalled(bool is_signalled) {
    is_signalled_ = is_signalled;
    call_ = is_signalled ? signalled_call_ : unsignalled_call_;
  }

  FabricSendQueue& start() { return *this; }
  static void commit() {}

  [[gnu::always_inline]] bool post(const SendOp& op) {
    void* const local = pointer_to(op.local);
    if (call_ == Call::write) {
      parts_.front().iov_base = local;
      target_.addr = op.remote;
      return post_request([&](Request* request) {
        rma_.context = request;
        return fi_writemsg(endpoint_.ep, &rma_, signalled_flags_);
      });
    }
    if (call_ == Call::inject_write)
      return is_taken(
          fi_inject_write(endpoint_.ep, local, op.bytes, endpoint_.peer, op.remote, endpoint_.key));
    if (call_ == Call::inject) {
      if (!has_room() || !is_taken(fi_inject(endpoint_.ep, local, op.bytes, endpoint_.peer)))
        return false;
      --*room_;
      return true;
    }
    return post_otherwise(op.local, op.remote, op.bytes, op.immediate, op.operand, op.swap,
                          op.has_more);
  }

 private:
  // All but the last two are for a plain message in one piece, which sets the message rate.
  enum class Call : std::uint8_t { write, inject_write, inject, send, read, any_inject, any };

  [[nodiscard]] Call call_for(bool is_signalled) const;

  [[gnu::always_inline]] bool has_room() {
    if (*room_ > 0) [[likely]]
      return true;
    credits_->collect();
    return *room_ > 0;
  }

  [[gnu::always_inline]] bool is_taken(ssize_t code) {
    if (code == 0) [[likely]]
      return true;
    take_refusal(*set_, code);
    return false;
  }

  [[gnu::always_inline]] bool post_request(const auto& call) {
    Request* const request = requests_->next();
    if (!is_taken(request == nullptr ? -FI_EAGAIN : call(request))) return false;
    request->id = id_;
    requests_->take(*request);
    return true;
  }

  // The members come one by one, so that the plain calls need no `SendOp` in memory.
  bool post_otherwise(std::uint64_t local, std::uint64_t remote, std::uint32_t bytes,
                      std::uint32_t immediate, std::uint64_t operand, std::uint64_t swap,
                      bool has_more);
  bool post_by_call(const SendOp& op);
  [[nodiscard]] ssize_t post_short(const SendOp& op, Request& request) const;
  [[nodiscard]] ssize_t inject(const SendOp& op) const;
  [[nodiscard]] ssize_t post_message(const SendOp& op, Request& request, std::uint64_t flags);
  [[nodiscard]] ssize_t post_atomic(const SendOp& op, Request& request, std::uint64_t flags);
  [[nodiscard]] std::size_t gather(const SendOp& op, Request& request);

  Endpoint endpoint_;
  EndpointSet* set_;
  RequestPool* requests_;
  MessageShape shape_;
  std::uint64_t id_ = 0;
  Call call_ = Call::any;
  Call signalled_call_;
  Call unsignalled_call_;
  bool is_signalled_ = true;

  SendCredits* credits_;
  std::int64_t* room_;
  bool is_in_list_ = false;

  bool uses_short_calls_;
  bool is_tagged_;
  bool has_cq_data_;
  std::uint32_t header_bytes_;
  std::uint32_t num_sge_;
  std::uint64_t unsignalled_flags_;
  std::uint64_t signalled_flags_;
  std::vector<iovec> parts_;
  std::vector<void*> descriptors_;
  void** descriptor_array_;  // It is null if every descriptor is.
  // These are built once. A plain message changes only its addresses and its context.
  fi_rma_iov target_;
  fi_msg_rma rma_;
  fi_msg message_;
};

}  // namespace perftest
