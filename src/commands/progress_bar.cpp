#include "commands/progress_bar.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "host/sysfs.h"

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

bool ProgressBar::is_wanted() { return isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"; }

ProgressBar::ProgressBar(Plan plan) : plan_(std::move(plan)), thread_([this] { run(); }) {}

ProgressBar::~ProgressBar() {
  erase();
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void ProgressBar::follow(std::size_t size_index, const Pulse& pulse, const Cpus& spare) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const unsigned cpu : spare) CPU_SET(cpu, &cpus);
  CPU_CLR(current_cpu().cpu, &cpus);
  if (pthread_setaffinity_np(thread_.native_handle(), sizeof(cpus), &cpus) != 0) return;

  const std::scoped_lock lock(mutex_);
  pulse_ = &pulse;
  began_at_ = steady_now();
  messages_before_ = pulse.messages();
  shown_ = {.size_index = size_index};
  counted_at_ = 0;
}

void ProgressBar::erase() {
  const std::scoped_lock lock(mutex_);
  pulse_ = nullptr;
  if (std::exchange(is_drawn_, false)) overwrite_line("");
}

void ProgressBar::run() {
  std::unique_lock lock(mutex_);
  while (!woken_.wait_for(lock, std::chrono::milliseconds(250), [this] { return is_closing_; }))
    if (pulse_ != nullptr) draw();
}

void ProgressBar::draw() {
  constexpr std::uint64_t nonsense = std::uint64_t{1} << 48U;
  const Instant now = steady_now();
  const std::uint64_t messages = pulse_->messages() - messages_before_;
  if (messages >= nonsense || messages < shown_.messages) return;
  // A raw server's run starts with its first frame.
  if (messages == 0 && plan_.raw && !plan_.role.leads) made_at_ = began_at_ = now;

  const double seconds = in_seconds(now - began_at_);
  shown_.seconds = seconds;
  // A slow run keeps its figure until a second after its next message was due.
  const double lately = seconds - counted_at_;
  if (messages > shown_.messages && lately > 0) {
    shown_.messages_per_second =
        static_cast<double>(messages - std::exchange(shown_.messages, messages)) / lately;
    counted_at_ = seconds;
  } else if (lately > 1 + in_seconds(plan_.longest_gap(shown_.size_index))) {
    shown_.messages_per_second = 0;
  }
  // A job in the background leaves the terminal to the one in front.
  const pid_t in_front = tcgetpgrp(STDERR_FILENO);
  if (now - made_at_ < std::chrono::seconds(1) || (in_front > 0 && in_front != getpgrp())) return;

  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  overwrite_line(progress_line(plan_, shown_, window.ws_col > 0 ? window.ws_col - 1U : 79U,
                               variable("NO_COLOR").empty()));
  is_drawn_ = true;
}

}  // namespace perftest
