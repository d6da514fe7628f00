#include "commands/test/progress_bar.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace perftest {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void overwrite_line(const std::string& text) {
  static_cast<void>(std::fputs(('\r' + text + "\x1b[K").c_str(), stderr));
}

}  // namespace

// A program that runs us under a terminal reads stdout and stderr as one, and expects only the
// rows.
bool ProgressBar::is_wanted() {
  struct stat output{};
  struct stat errors{};
  if (isatty(STDERR_FILENO) == 0 || variable("TERM") == "dumb" ||
      fstat(STDERR_FILENO, &errors) != 0 || fstat(STDOUT_FILENO, &output) != 0)
    return false;
  // /dev/tty is another name for the controlling terminal.
  const bool is_one_terminal = isatty(STDOUT_FILENO) != 0 &&
                               (output.st_rdev == errors.st_rdev ||
                                (tcgetpgrp(STDOUT_FILENO) > 0 && tcgetpgrp(STDERR_FILENO) > 0));
  return !is_one_terminal;
}

ProgressBar::ProgressBar(Plan plan)
    : plan_(std::move(plan)),
      monitor_(std::chrono::milliseconds(250),
               [this](const LiveStats& live_stats, double seconds) { draw(live_stats, seconds); }) {
}

void ProgressBar::follow(const LiveStats& live_stats) {
  if (live_stats.spare.empty()) return;
  messages_before_ = live_stats.progress_set->messages();
  shown_ = {.size_index = live_stats.size_index};
  waited_ = counted_at_ = 0;
  monitor_.follow(live_stats);
}

void ProgressBar::erase() {
  monitor_.leave();
  // Stdout may yet reach this terminal through a pipe. So the bar's line is ended, and the cursor
  // goes up first to stay where it was.
  if (std::exchange(is_drawn_, false)) static_cast<void>(std::fputs("\r\x1b[K\x1b[A\n", stderr));
}

void ProgressBar::draw(const LiveStats& live_stats, double seconds) {
  const Instant now = steady_now();
  const std::uint64_t messages = live_stats.progress_set->messages() - messages_before_;
  if (!Progress::makes_sense(messages) || messages < shown_.messages) return;
  // A raw server's run starts with its first frame.
  if (messages == 0 && plan_.measured().raw && !plan_.measured().role.leads) {
    made_at_ = now;
    waited_ = seconds;
  }
  seconds -= waited_;

  shown_.seconds = seconds;
  // A slow run keeps its figure until a second after its next message was due.
  const double lately = seconds - counted_at_;
  if (messages > shown_.messages && lately > 0) {
    shown_.messages_per_second =
        static_cast<double>(messages - std::exchange(shown_.messages, messages)) / lately;
    counted_at_ = seconds;
  } else if (lately > 1 + in_seconds(plan_.measured().longest_pause(shown_.size_index))) {
    shown_.messages_per_second = 0;
  }
  // A background job must not draw over the foreground job.
  const pid_t in_front = tcgetpgrp(STDERR_FILENO);
  if (now - made_at_ < std::chrono::seconds(1) || (in_front > 0 && in_front != getpgrp())) return;

  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  overwrite_line(progress_line(plan_, shown_, window.ws_col > 0 ? window.ws_col - 1U : 79U,
                               variable("NO_COLOR").empty()));
  is_drawn_ = true;
}

}  // namespace perftest
