#include "base/error.h"

#include <system_error>

namespace perftest {

Error::Error(const std::string& what, const std::string& cause, const std::string& fix)
    : std::runtime_error(cause.empty() ? what : what + ": " + cause), fix_(fix) {}

Error system_failure(const std::string& what, int code, const std::string& fix) {
  return Error(what, std::system_category().message(code), fix);
}

}  // namespace perftest
