#include "backend/fabric/completion_queue.h"

#include <fmt/format.h>

#include <array>

#include "util/text.h"

namespace perftest {

Fid<fid_cq> open_cq(fid_domain& domain, fi_cq_format format, std::size_t entries, bool has_events) {
  fi_cq_attr attributes{
      .size = entries, .format = format, .wait_obj = has_events ? FI_WAIT_FD : FI_WAIT_NONE};
  fid_cq* cq = nullptr;
  const int code = fi_cq_open(&domain, &attributes, &cq, nullptr);
  if (has_events && (code == -FI_ENOSYS || code == -FI_EINVAL || code == -FI_EOPNOTSUPP))
    throw Error("--events (-e) cannot run", "the provider's completion queues lack FI_WAIT_FD")
        .as_unsupported();
  check_fabric_call(code, "open a completion queue");
  return Fid<fid_cq>(cq);
}

void fail_cq_read(fid_cq& cq, ssize_t code) {
  fi_cq_err_entry entry{};
  if (code != -FI_EAVAIL || fi_cq_readerr(&cq, &entry, 0) != 1)
    throw fabric_failure("libfabric cannot read a completion queue", code)
        .as_unsupported(false)
        .on_path();
  std::string cause = fabric_library().strerror(std::abs(entry.err));
  if (entry.prov_errno != 0) {
    std::array<char, 256> room{};
    const char* const detail =
        fi_cq_strerror(&cq, entry.prov_errno, entry.err_data, room.data(), room.size() - 1);
    cause += fmt::format(" (provider's code {}: {})", entry.prov_errno,
                         printable(detail == nullptr ? "" : detail));
  }
  throw Error("a request over libfabric failed", cause).on_path();
}

}  // namespace perftest
