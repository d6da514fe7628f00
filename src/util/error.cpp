#include "util/error.h"

#include <system_error>

#include "util/units.h"

namespace perftest {

Error::Error(const std::string& what, const std::string& cause, const std::string& fix)
    : std::runtime_error(cause.empty() ? what : what + ": " + cause), fix_(fix) {}

Error no_progress(std::chrono::nanoseconds waited) {
  return Error("no message has got through for " + show_seconds(waited), {},
               "check the link and the GIDs, and that the peer runs the same test")
      .on_path();
}

Error system_failure(const std::string& what, int code, const std::string& fix) {
  return Error(what, std::system_category().message(code), fix);
}

}  // namespace perftest
