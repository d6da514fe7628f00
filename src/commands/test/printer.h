#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "commands/test/interval_printer.h"
#include "commands/test/progress_bar.h"
#include "run/run.h"
#include "util/output_file.h"

namespace perftest {

// Collects a run's result, and writes it to stdout and to the requested files.
class Printer final : public Observer {
 public:
  // Throws if one of the files cannot be written.
  Printer(const Plan& plan, std::vector<std::string> arguments);

  void listening() const;
  void agreed(const Plan& plan) override;
  void connected(const Setup& setup) override;
  void loop_begins(const LiveStats& live_stats) override;
  void loop_ended() override;
  void rounds_ended() noexcept override { intervals_.reset(); }
  void assessed(const Conditions& local, const std::optional<Conditions>& remote) override;
  void measured(Measurement&& row) override;
  void period_judged(const Verdict& verdict) override;
  void judged(const Verdict& verdict) override { record_.verdict = verdict; }
  // Tries every output, and then throws if one failed.
  void finish(Status status, const std::optional<Error>& reason);

  // Prints on stderr why the run failed, if it did, and any warnings about its figures.
  void explain(const std::optional<Error>& reason);

 private:
  [[nodiscard]] bool prints_rows() const { return record_.plan.output.format == Format::table; }
  [[nodiscard]] bool prints_layout() const {
    return prints_rows() && !record_.plan.output.one_figure;
  }
  [[nodiscard]] bool shows_last_row_alone() const {
    const Workload& workload = record_.plan.measured().workload;
    return record_.plan.measured().role.passive() && workload.repeat_count == 1 &&
           !workload.sizes_are_listed;
  }
  void tell_findings();
  void finish_stdout() const;
  void write_perftest_json() const;

  RunResult record_;
  std::set<std::string> told_;  // An endless run does not repeat these findings of its last period.
  std::uint64_t periods_ = 0;
  std::chrono::system_clock::time_point period_began_at_;
  std::optional<ProgressBar> bar_;
  std::optional<IntervalPrinter> intervals_;
  std::optional<OutputFile> saved_;
  std::optional<OutputFile> perftest_json_;
};

void print(std::string_view text);
// Prints "tool: message" on stderr, with the fix under it.
void complain(const std::string& tool, const std::string& message, const std::string& fix = {});
inline void complain(Test test, const std::string& message, const std::string& fix = {}) {
  complain(test.tool(), message, fix);
}
// Prints one line on stderr if the plan adjusted any value given on the command line.
void report_changes(const Plan& plan);

}  // namespace perftest
