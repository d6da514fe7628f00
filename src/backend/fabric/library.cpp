#include "backend/fabric/library.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "util/vendor_library.h"

namespace perftest {
namespace {

// The library reads these once, as it starts. A value that the user has set is kept.
void set_defaults() {
  // Otherwise EFA goes through shared memory within one host, and a test would miss the adapter.
  setenv("FI_EFA_ENABLE_SHM_TRANSFER", "0", 0);
  // Otherwise the PSM libraries take over SIGINT and SIGTERM, and write backtrace files.
  setenv("IPATH_NO_BACKTRACE", "1", 0);
}

// The default version of a symbol follows the library, whose structures may be larger than those
// of our headers. Every release since 1.9 has these versions, and we touch no later member.
FabricLibrary load_library() {
  set_defaults();
  const VendorLibrary library({"libfabric.so.1"},
                              "install libfabric1 (Debian, Ubuntu) or libfabric (Fedora, RHEL), or "
                              "put its folder in LD_LIBRARY_PATH");
  return {.getinfo = library.need<decltype(fi_getinfo)>("fi_getinfo", "FABRIC_1.3"),
          .dupinfo = library.need<decltype(fi_dupinfo)>("fi_dupinfo", "FABRIC_1.3"),
          .freeinfo = library.need<decltype(fi_freeinfo)>("fi_freeinfo", "FABRIC_1.3"),
          .fabric = library.need<decltype(fi_fabric)>("fi_fabric", "FABRIC_1.1"),
          .strerror = library.need<decltype(fi_strerror)>("fi_strerror", "FABRIC_1.0"),
          .version = library.need<decltype(fi_version)>("fi_version", "FABRIC_1.0")()};
}

}  // namespace

std::string FabricLibrary::version_text() const {
  return fmt::format("{}.{}", FI_MAJOR(version), FI_MINOR(version));
}

// From 1.18 EFA uses the adapter's own RDMA by default. Later versions enlarge the structures that
// we allocate for memory regions and errors.
std::uint32_t FabricLibrary::api_version() const {
  return std::min<std::uint32_t>(version, FI_VERSION(1, 18));
}

const FabricLibrary& fabric_library() {
  static const FabricLibrary library = load_library();
  return library;
}

Info copy_of(const fi_info* info) {
  Info copy(fabric_library().dupinfo(info));
  if (!copy) throw std::bad_alloc();
  return copy;
}

Error fabric_failure(const std::string& what, std::int64_t code, const std::string& fix) {
  const auto number = static_cast<int>(std::abs(code));
  return Error(what, fabric_library().strerror(number), fix)
      .as_unsupported(number == FI_ENOSYS || number == FI_EOPNOTSUPP);
}

}  // namespace perftest
