#include "commands/program.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "commands/test/printer.h"
#include "host/hwloc_topology.h"

namespace perftest {

int run_program(const std::string& name, int argc, const char* const* argv,
                const std::function<int(const std::vector<std::string>&)>& work) noexcept {
  // Ignoring these signals turns a closed stdout or an oversized file into an ordinary error, which
  // is reported to the peer.
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  try {
    reserve_standard_streams();
    raise_descriptor_limit();
    keep_gpu_plugins_out();
    return work({argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception& problem) {
    const Error error = as_error(problem);
    complain(name, error.what(), error.fix());
    return EXIT_FAILURE;
  }
}

}  // namespace perftest
