#include "backend/verbs/data_path/failures.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

#include "util/error.h"

namespace perftest {
namespace {

const char* advice_for(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "the peer's queue pair did not answer: check that it still runs, the link and the GID";
    case IBV_WC_LOC_LEN_ERR:
      return "check that both sides have the same size, and that the adapter takes a message so "
             "large";
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_ACCESS_ERR:
      return "check that both sides run the same tool with the same size";
    default:
      return "";
  }
}

}  // namespace

// A flushed receive may be seen before the failed send that caused it.
void fail_completion(const ibv_wc& completion) {
  throw Error(fmt::format("a request on QP {:#x} failed", completion.qp_num),
              fmt::format("{} (status {}, vendor code {:#x})", ibv_wc_status_str(completion.status),
                          static_cast<int>(completion.status), completion.vendor_err),
              advice_for(completion.status))
      .on_path(completion.status == IBV_WC_RETRY_EXC_ERR ||
               completion.status == IBV_WC_WR_FLUSH_ERR);
}

void fail_post(int code) {
  // Some providers return the errno negated.
  throw system_failure("the device refused a work request", code < 0 ? -code : code);
}

// No capability says whether an iWARP adapter has immediate data, so the first post finds out.
void fail_send(int code, const ibv_qp* qp, ibv_wr_opcode opcode) {
  const ibv_device* const device = qp->context->device;
  const bool is_send = opcode == IBV_WR_SEND_WITH_IMM;
  if (std::abs(code) == EINVAL && (is_send || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) &&
      device != nullptr && device->transport_type == IBV_TRANSPORT_IWARP)
    throw Error(fmt::format("{} refused a {} with immediate data", device->name,
                            is_send ? "send" : "write"),
                "iWARP leaves that to each adapter", "run the test without immediate data")
        .as_unsupported();
  fail_post(code);
}

void fail_without_immediate() {
  throw Error("a message arrived without its immediate data", {},
              "give both sides the same options, and check that the sender's adapter has it");
}

void fail_poll() { throw Error("the device could not poll a completion queue"); }

}  // namespace perftest
