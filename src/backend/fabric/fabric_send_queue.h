#pragma once

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <limits>
#include <vector>

#include "backend/fabric/endpoint_set.h"

namespace perftest {

// The two ends of a QP use one tag, so that every receive matches.
inline constexpr std::uint64_t message_tag = 1;

// The completion of a request with this id is not passed on.
inline constexpr std::uint64_t unsignalled_id = std::numeric_limits<std::uint64_t>::max();

// The ids of injected messages that a latency loop has still to be told of. libfabric gives them
// no completion, and needs none, since the answer shows that they arrived.
class InjectedIds : boost::noncopyable {
 public:
  explicit InjectedIds(std::size_t most) : ids_(most) {}

  [[nodiscard]] bool empty() const { return end_ == ids_.data(); }
  void push(std::uint64_t id) { *end_++ = id; }
  [[nodiscard]] std::uint64_t pop() { return *--end_; }

 private:
  std::vector<std::uint64_t> ids_;
  std::uint64_t* end_ = ids_.data();
};

// The engine's `SendQueue` on one endpoint. The commonest messages take libfabric's short calls,
// and all others its calls that take a message structure and flags.
class FabricSendQueue {
 public:
  static constexpr bool may_be_busy = true;

  FabricSendQueue(EndpointSet& set, InjectedIds& injected, std::uint32_t qp,
                  const MessageShape& shape);

  void set_id(std::uint64_t id) { id_ = id; }
  void set_signalled(bool is_signalled) {
    is_signalled_ = is_signalled;
    call_ = is_signalled ? signalled_call_ : unsignalled_call_;
  }

  FabricSendQueue& start() { return *this; }
  static void commit() {}

  [[gnu::always_inline]] bool post(const SendOp& op) {
    void* const local = pointer_to(op.local);
    if (call_ == Call::inject_and_tell) {
      if (!is_taken(fi_inject(endpoint_.ep, local, op.bytes, endpoint_.peer))) return false;
      injected_->push(id_);
      return true;
    }
    if (call_ == Call::write) {
      return post_request([&](Request* request) {
        return fi_write(endpoint_.ep, local, op.bytes, endpoint_.descriptor, endpoint_.peer,
                        op.remote, endpoint_.key, request);
      });
    }
    if (call_ == Call::inject_write)
      return is_taken(
          fi_inject_write(endpoint_.ep, local, op.bytes, endpoint_.peer, op.remote, endpoint_.key));
    if (call_ == Call::inject)
      return is_taken(fi_inject(endpoint_.ep, local, op.bytes, endpoint_.peer));
    return post_otherwise(op.local, op.remote, op.bytes, op.immediate, op.operand, op.swap,
                          op.has_more);
  }

 private:
  enum class Call : std::uint8_t {
    inject_and_tell,
    write,
    inject_write,
    inject,
    other_inject,
    send,
    read,
    message,
  };

  [[nodiscard]] Call call_for(bool is_signalled) const;

  [[gnu::always_inline]] bool is_taken(ssize_t code) {
    if (code == 0) [[likely]]
      return true;
    take_refusal(code);
    return false;
  }

  [[gnu::always_inline]] bool post_request(const auto& call) {
    Request* const request = requests_->next();
    if (!is_taken(request == nullptr ? -FI_EAGAIN : call(request))) return false;
    request->id = id_;
    requests_->take(*request);
    return true;
  }

  // Makes progress after -FI_EAGAIN, and throws for any other code.
  [[gnu::cold]] void take_refusal(ssize_t code);
  // The members come one by one, so that the short calls need no `SendOp` in memory.
  bool post_otherwise(std::uint64_t local, std::uint64_t remote, std::uint32_t bytes,
                      std::uint32_t immediate, std::uint64_t operand, std::uint64_t swap,
                      bool has_more);
  [[nodiscard]] ssize_t inject(const SendOp& op) const;
  [[nodiscard]] ssize_t post_message(const SendOp& op, Request& request);
  [[nodiscard]] ssize_t post_atomic(const SendOp& op, Request& request, std::uint64_t flags);
  [[nodiscard]] std::size_t gather(const SendOp& op, Request& request);

  Endpoint endpoint_;
  RequestPool* requests_;
  InjectedIds* injected_;
  std::uint64_t id_ = 0;
  Call call_ = Call::message;
  Call signalled_call_;
  Call unsignalled_call_;
  bool is_signalled_ = true;

  EndpointSet* set_;
  MessageShape shape_;
  bool is_tagged_;
  bool is_inline_;
  bool has_cq_data_;
  std::uint32_t header_bytes_;
  std::uint32_t num_sge_;
  std::uint64_t inject_flag_;
  std::uint64_t level_;
  std::uint64_t signalled_level_;
  std::vector<iovec> parts_;
  std::vector<void*> descriptors_;
};

}  // namespace perftest
