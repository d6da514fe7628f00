#include "commands/suite/suite.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "commands/suite/suite_plan.h"
#include "commands/test/printer.h"
#include "commands/test/test_command.h"
#include "output/cases.h"
#include "output/saved/archive.h"
#include "util/mapping.h"
#include "util/text_file.h"

namespace perftest {
namespace {

std::string content_of(const Descriptor& file) {
  return read_text_file(fmt::format("/proc/self/fd/{}", file.get()), largest_archive_bytes);
}

// Each case has a process of its own, as it would from a shell, so none can spoil the next.
class CaseRunner {
 public:
  CaseRunner() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, each);
    // Under nohup, a hang-up is no reason to stop.
    if (struct sigaction on_hang_up{};
        sigaction(SIGHUP, nullptr, &on_hang_up) == 0 && on_hang_up.sa_handler == SIG_IGN)
      sigdelset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    signals_ = Descriptor::checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                                   "watch for signals");
    // If SIGCHLD is ignored, a child leaves no exit status.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  }

  [[nodiscard]] std::optional<int> signal() const { return signal_; }

  [[nodiscard]] CaseResult run(const SuiteCase& wanted) {
    if (wanted.refusal) return {wanted.line, wanted.test.tool(), Outcome::not_run, *wanted.refusal};
    const Descriptor output = memory_file("output", 0);
    const Descriptor complaints = memory_file("complaints", 0);
    Pipe alive = Pipe::open();
    const Instant began_at = steady_now();
    const pid_t child = fork();
    if (child < 0) throw system_failure("cannot start a case", errno);
    if (child == 0) become(wanted, output, complaints);
    alive.write_end = Descriptor();
    const int status = await_end(child, alive.read_end);

    const std::string said = content_of(complaints);
    std::string kind = WIFSIGNALED(status) ? fmt::format("it died of signal {}", WTERMSIG(status))
                                           : said.substr(0, said.find('\n'));
    if (status == 0 || kind.empty()) kind = status == 0 ? "" : "it failed";
    CaseResult result = case_from(wanted.test.tool(), content_of(output), kind);
    result.name = wanted.line;
    result.seconds = in_seconds(steady_now() - began_at);
    return result;
  }

 private:
  [[noreturn]] static void become(const SuiteCase& wanted, const Descriptor& output,
                                  const Descriptor& complaints) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output.get(), STDOUT_FILENO);
    dup2(complaints.get(), STDERR_FILENO);
    std::vector<const char*> words{""};
    for (const std::string& word : wanted.arguments) words.push_back(word.c_str());
    _exit(test_command(wanted.test, static_cast<int>(words.size()), words.data()));
  }

  int await_end(pid_t child, const Descriptor& alive) {
    std::array watched{pollfd{.fd = alive.get()}, pollfd{.fd = signals_.get(), .events = POLLIN}};
    while (watched[0].revents == 0) {
      await_any(watched, std::nullopt);
      if (signalfd_siginfo told{}; read(signals_.get(), &told, sizeof(told)) > 0) {
        signal_ = static_cast<int>(told.ssi_signo);
        kill(child, SIGTERM);
      }
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  Descriptor signals_;
  std::optional<int> signal_;
};

void show_case(const CaseResult& result, std::size_t number, const SuitePlan& plan) {
  const std::string count = std::to_string(plan.cases.size());
  const std::size_t widest = std::ranges::max(plan.cases, {}, [](const SuiteCase& each) {
                               return each.line.size();
                             }).line.size();
  std::string text = fmt::format("[{:>{}}/{}] {:<8}{:<{}}  {}", number, count.size(), count,
                                 name_in(outcome_names, result.outcome), printable(result.name),
                                 std::min<std::size_t>(widest, 60),
                                 result.outcome == Outcome::pass ? result.figure : "");
  text.erase(text.find_last_not_of(' ') + 1);
  if (!result.reason.empty())
    text += fmt::format("\n{:{}}{}", "", (2 * count.size()) + 12, printable(result.reason));
  for (const std::string& note : result.notes)
    text += fmt::format("\n{:{}}{}", "", (2 * count.size()) + 12, printable(note));
  print(text + '\n');
}

}  // namespace

int run_suite(const Invocation& invocation) {
  const SuitePlan plan = plan_suite(invocation);
  if (plan.only_lists) {
    for (const SuiteCase& each : plan.cases) print(printable(each.line) + '\n');
    return EXIT_SUCCESS;
  }
  std::optional<OutputFile> saved;
  std::optional<OutputFile> junit;
  if (plan.save_path) saved.emplace(*plan.save_path);
  if (plan.junit_path) junit.emplace(*plan.junit_path);

  CaseRunner runner;
  std::vector<CaseResult> results;
  std::optional<Error> broken;
  const auto started_at = std::chrono::system_clock::now();
  const Instant began_at = steady_now();
  try {
    while (results.size() < plan.cases.size() && !runner.signal()) {
      results.push_back(runner.run(plan.cases[results.size()]));
      show_case(results.back(), results.size(), plan);
    }
  } catch (const Error& problem) {
    broken = problem;
  }
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(results, outcome, &CaseResult::outcome);
  };
  const bool is_whole = !runner.signal() && !broken;
  const bool is_good = is_whole && count(Outcome::fail) == 0 && count(Outcome::pass) > 0;
  const std::string summary = fmt::format(
      "\n{}: {} passed, {} failed and {} not run, in {:.1f} s{}\n", is_good ? "Pass" : "Fail",
      count(Outcome::pass), count(Outcome::fail), count(Outcome::not_run),
      in_seconds(steady_now() - began_at), is_whole ? "" : "; it was interrupted");
  const Status ending = is_good ? Status::complete : Status::failed;
  if (saved)
    saved->replace(suite_document(plan.name,
                                  name_in(status_names, is_whole ? ending : Status::interrupted),
                                  started_at, results));
  // JUnit readers look only at the cases, so a failed suite needs a failed case.
  if (!is_good && count(Outcome::fail) == 0)
    results.push_back({.name = "the whole suite",
                       .group = "perftest",
                       .reason = is_whole ? "nothing ran" : "it was interrupted"});
  if (junit) junit->replace(junit_xml("perftest suite " + plan.name, results));
  if (broken) throw Error(*broken);
  print(summary);
  if (const auto signal = runner.signal()) return 128 + *signal;
  return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace perftest
