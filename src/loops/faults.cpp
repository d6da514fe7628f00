#include "loops/faults.h"

#include <fmt/core.h>

#include "base/error.h"

namespace perftest {
namespace {

const char* advice_for(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "the peer's queue pair did not answer: check that it still runs, the link and the GID";
    case IBV_WC_LOC_LEN_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_ACCESS_ERR:
      return "check that both sides run the same tool with the same size";
    default:
      return "";
  }
}

}  // namespace

void fail_completion(const ibv_wc& completion) {
  throw Error(fmt::format("a request on QP {:#x} failed", completion.qp_num),
              fmt::format("{} (status {}, vendor code {:#x})", ibv_wc_status_str(completion.status),
                          static_cast<int>(completion.status), completion.vendor_err),
              advice_for(completion.status))
      .on_path(completion.status == IBV_WC_RETRY_EXC_ERR);
}

void fail_post(int code) {
  // Some providers return the errno negated.
  throw system_failure("the device refused a request", code < 0 ? -code : code);
}

void fail_poll() { throw Error("the device could not poll a completion queue"); }

void fail_message_size(std::uint32_t received, std::uint32_t expected) {
  throw Error(fmt::format("a message of {} bytes arrived, not {}", received, expected), {},
              "give the same --size (-s) on both sides");
}

}  // namespace perftest
