#include "commands/test/printer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "output/csv.h"
#include "output/document.h"
#include "output/perftest_json.h"
#include "output/repeats.h"
#include "output/table/details.h"
#include "output/table/table.h"
#include "util/text.h"

namespace perftest {
namespace {

bool lacks_inward_rate(const Plan& plan, const Measurement& row) {
  return plan.measured().raw && !plan.measured().raw->forwards &&
         plan.measured().workload.bidirectional && !plan.measured().workload.test.is_latency() &&
         !row.both_directions && !row.partial;
}

}  // namespace

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "to standard output"); }

void complain(const std::string& tool, const std::string& message, const std::string& fix) {
  const std::string text = tool + ": " + message + (fix.empty() ? "" : "\n  " + fix) + '\n';
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

void report_changes(const Plan& plan) {
  if (!plan.changes.empty()) complain(plan.measured().workload.test, join(plan.changes, "; "));
}

Printer::Printer(const Plan& plan, std::vector<std::string> arguments)
    : record_{.arguments = std::move(arguments), .plan = plan} {
  if (plan.output.save_path) saved_.emplace(*plan.output.save_path);
  if (plan.output.perftest_json_path) perftest_json_.emplace(*plan.output.perftest_json_path);
}

void Printer::listening() const {
  if (prints_layout()) print(waiting_box());
}

void Printer::agreed(const Plan& plan) {
  record_.plan = plan;
  report_changes(plan);
  if (plan.measured().workload.endless && plan.measured().workload.bidirectional &&
      plan.measured().role.peer == PeerKind::perftest)
    complain(plan.measured().workload.test,
             "perftest does not tell its rate in an endless run, so the rows are of this side's "
             "direction alone");
}

void Printer::connected(const Setup& setup) {
  record_.setup = setup;
  // The start time is reset, because a server may have waited days for its client.
  period_began_at_ = record_.started_at = std::chrono::system_clock::now();
  const Plan& plan = record_.plan;
  if (plan.measured().workload.transport == Transport::dc &&
      plan.measured().queues.reads_are_given &&
      setup.outstanding_reads < plan.measured().queues.outstanding_reads)
    complain(plan.measured().workload.test,
             fmt::format("--outs {} becomes {}, the most that this kernel and the peer allow on DC",
                         plan.measured().queues.outstanding_reads, setup.outstanding_reads));
  if (prints_layout())
    write_opening(plan, setup, print);
  else if (const auto notice = software_table_notice(plan))
    complain(plan.measured().workload.test, *notice);
}

void Printer::loop_begins(const LiveStats& live_stats) {
  if (record_.plan.output.interval) {
    if (!intervals_) intervals_.emplace(record_.plan);
    intervals_->follow(live_stats);
  } else if (ProgressBar::is_wanted()) {
    if (!bar_) bar_.emplace(record_.plan);
    bar_->follow(live_stats);
  }
}

void Printer::loop_ended() {
  if (intervals_) intervals_->leave();
  if (bar_) bar_->erase();
}

void Printer::assessed(const Conditions& local, const std::optional<Conditions>& remote) {
  record_.local = local;
  record_.remote = remote;
}

void Printer::measured(Measurement&& row) {
  if (lacks_inward_rate(record_.plan, row))
    complain(record_.plan.measured().workload.test,
             "the peer's frames came all at once and have no rate, so the row is of this side's "
             "direction alone",
             "run for longer, with a larger -n or with -D");
  if (record_.plan.measured().workload.endless) {
    record_.rows = {std::move(row)};
    return;
  }
  Measurement& kept = record_.rows.emplace_back(std::move(row));
  // As in perftest, a passive server's table has only the last size.
  if (prints_rows() && !shows_last_row_alone()) write_row(record_.plan, kept, print);
  if (kept.latency) kept.latency->kept = std::vector<std::uint64_t>();
}

// Each period is written as a whole result, so memory does not grow and the files stay fresh.
void Printer::period_judged(const Verdict& verdict) {
  const bool is_first = periods_++ == 0;
  record_.verdict = verdict;
  record_.started_at = std::exchange(period_began_at_, std::chrono::system_clock::now());
  record_.status = verdict.failure ? Status::failed : Status::complete;
  record_.reason.reset();
  if (verdict.failure) record_.reason = verdict.failure->what();
  const Format format = record_.plan.output.format;
  if (prints_rows()) write_row(record_.plan, record_.rows.back(), print);
  if (format == Format::json) print(document_json(record_));
  if (const std::string lines = format == Format::csv ? document_csv(record_) : ""; !lines.empty())
    print(is_first ? lines : lines.substr(lines.find('\n') + 1));
  write_perftest_json();
  if (saved_) saved_->replace(document_json(record_));
  if (verdict.failure) complain(record_.plan.measured().workload.test, *record_.reason);
  tell_findings();
}

// A finding that has not changed since the last period is not repeated.
void Printer::tell_findings() {
  const std::set<std::string> told = std::exchange(told_, {});
  for (const Finding& finding : record_.verdict.findings)
    if (finding.is_on_stderr && told_.insert(finding.evidence).second &&
        !told.contains(finding.evidence))
      complain(record_.plan.measured().workload.test, finding.evidence);
}

void Printer::explain(const std::optional<Error>& reason) {
  const Test test = record_.plan.measured().workload.test;
  if (reason) {
    std::string text = reason->what();
    if (const Measurement* last = record_.rows.empty() ? nullptr : &record_.rows.back();
        last != nullptr && last->partial) {
      text += "; the last result is partial";
      if (last->stopped_at && !contains(text, "nothing got through after"))
        text += fmt::format(", and its traffic ends at {:.2f} s", *last->stopped_at);
    }
    complain(test, text, reason->fix());
    for (const std::string& sentence : record_.verdict.flows) complain(test, sentence);
  }
  tell_findings();
  // A table does not show that its run failed, so a log needs one line that always says it.
  if (reason && record_.setup && prints_layout()) complain(test, "the run failed");
}

void Printer::finish_stdout() const {
  const Plan& plan = record_.plan;
  const bool has_periods = plan.measured().workload.endless && !record_.rows.empty();
  if (plan.output.format == Format::json && (!has_periods || record_.status != Status::complete))
    print(document_json(record_));
  if (plan.output.format == Format::csv && !has_periods) print(document_csv(record_));
  if (!prints_rows() || !record_.setup) return;
  if (shows_last_row_alone() && !record_.rows.empty()) write_row(plan, record_.rows.back(), print);
  if (prints_layout()) print(table_closing(plan, record_.rows) + repeats_text(record_));
  if (plan.output.details)
    print(details_text(record_));
  else if (prints_layout())
    print(summary_text(record_));
}

// Readers of --out_json look only for the figures, so a failed run must write none.
void Printer::write_perftest_json() const {
  if (!perftest_json_) return;
  const bool has_figures =
      record_.status == Status::complete && record_.plan.measured().has_figures();
  perftest_json_->replace(has_figures && record_.setup && !record_.rows.empty()
                              ? perftest_json(record_.plan, *record_.setup, record_.rows.back())
                              : perftest_json_without_figures(record_.reason));
}

void Printer::finish(Status status, const std::optional<Error>& reason) {
  record_.status = status;
  if (reason) record_.reason = reason->what();
  record_.is_unsupported = reason && reason->is_unsupported();

  std::optional<Error> failure;
  const auto attempt = [&](const auto& output) {
    try {
      output();
    } catch (const Error& problem) {
      if (!failure) failure = problem;
    }
  };
  attempt([&] { finish_stdout(); });
  attempt([&] { write_perftest_json(); });
  if (saved_) attempt([&, &file = *saved_] { file.replace(document_json(record_)); });
  if (failure) throw Error(*failure);
}

}  // namespace perftest
