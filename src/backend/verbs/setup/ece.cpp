#include "backend/verbs/setup/ece.h"

#include <cerrno>

#include "backend/verbs/devices/system/cm.h"
#include "util/error.h"

namespace perftest {
namespace {

// ECE belongs to connections, so a datagram QP has none.
std::optional<ibv_ece> query_ece(ibv_qp* qp) {
  if (qp->qp_type == IBV_QPT_UD) return std::nullopt;
  ibv_ece ece{};
  const int code = ibv_query_ece(qp, &ece);
  if (code != 0 && code != EOPNOTSUPP)
    throw system_failure("cannot read a queue pair's ECE options", code);
  return code == 0 && ece.vendor_id != 0 ? std::optional(ece) : std::nullopt;
}

}  // namespace

EceNegotiation::EceNegotiation(rdma_cm_id* id, ibv_qp* qp)
    : id_(id), qp_(qp), local_(query_ece(qp)) {}

void EceNegotiation::offer() {
  if (local_) check_cm(rdma_set_local_ece(id_, &*local_), "offer ECE options");
}

void EceNegotiation::adopt_reply() {
  if (local_) adopt(remote());
}

// A client that offers nothing is answered with nothing.
void EceNegotiation::adopt_request() {
  if (local_ && remote().vendor_id == 0) local_.reset();
  if (local_) adopt(remote());
}

// The provider has by now masked the client's options with its own.
void EceNegotiation::reply() {
  if (local_) local_ = query_ece(qp_);
  offer();
}

ibv_ece EceNegotiation::remote() const {
  ibv_ece ece{};
  check_cm(rdma_get_remote_ece(id_, &ece), "read the peer's ECE options");
  return ece;
}

// Another vendor's options mean something else, so then none is used.
void EceNegotiation::adopt(const ibv_ece& remote) {
  ibv_ece agreed{.vendor_id = local_->vendor_id,
                 .options = remote.vendor_id == local_->vendor_id ? remote.options : 0};
  if (const int code = ibv_set_ece(qp_, &agreed); code != 0 && code != EOPNOTSUPP)
    throw system_failure("cannot set a queue pair's ECE options", code);
}

}  // namespace perftest
