#include "commands/info/fabric_inquiry.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "util/mapping.h"
#include "util/text_file.h"
#include "util/units.h"

namespace perftest {
namespace {

constexpr unsigned most_seconds_for_inquiry = 10;

}  // namespace

FabricInquiry::FabricInquiry(Render render)
    : render_(std::move(render)), answer_(memory_file("providers", 0)) {
  // If SIGCHLD is ignored, a child leaves no exit status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  child_ = fork();
  if (child_ < 0) throw system_failure("cannot start a process to ask libfabric", errno);
  if (child_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(most_seconds_for_inquiry);
  try {
    write_all(answer_.get(), render_(take_fabric_inventory()), "libfabric's providers");
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

FabricInquiry::~FabricInquiry() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

std::string FabricInquiry::text() {
  int status = 0;
  waitpid(std::exchange(child_, 0), &status, 0);
  if (status == 0)
    return read_text_file(fmt::format("/proc/self/fd/{}", answer_.get()), 16 * mebibyte);
  std::string what = "failed";
  if (WIFSIGNALED(status))
    what = WTERMSIG(status) == SIGALRM
               ? fmt::format("gave no answer in {} s", most_seconds_for_inquiry)
               : fmt::format("died of signal {}", WTERMSIG(status));
  return render_(
      {.absence = "it " + what + " as it listed its providers; FI_PROVIDER narrows them"});
}

}  // namespace perftest
