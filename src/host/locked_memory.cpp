#include "host/locked_memory.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include <cerrno>
#include <cstdlib>

#include "host/machine.h"
#include "util/mapping.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

// CAP_IPC_LOCK counts only in the initial user namespace, whose uid_map covers every ID.
bool may_lock_any_amount() {
  const auto effective =
      std::strtoull(proc_field("/proc/self/status", "CapEff").c_str(), nullptr, 16);
  return (effective >> CAP_IPC_LOCK & 1U) != 0 &&
         first_line_of("/proc/self/uid_map").value_or(" 4294967295").ends_with(" 4294967295");
}

}  // namespace

std::optional<std::uint64_t> lockable_bytes() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
      may_lock_any_amount())
    return std::nullopt;
  return limit.rlim_cur;
}

Error pinning_failure(const std::string& what, int code, std::uint64_t bytes) {
  const auto limit = lockable_bytes();
  const std::uint64_t pinned =
      kibibyte * std::strtoull(proc_field("/proc/self/status", "VmPin").c_str(), nullptr, 10);
  const std::uint64_t needed = round_up(pinned + bytes, page_bytes());
  if ((code != ENOMEM && code != EPERM) || !limit || needed <= *limit)
    return system_failure(what, code);
  return Error(what,
               fmt::format("this process may lock only {}, and needs about {}", show_bytes(*limit),
                           show_bytes(needed)),
               fmt::format("raise the limit, as with 'ulimit -l {}', or lower --size or --qp",
                           round_up(needed + mebibyte, mebibyte) / kibibyte));
}

}  // namespace perftest
