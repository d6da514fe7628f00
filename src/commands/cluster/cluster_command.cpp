#include "commands/cluster/cluster_command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "commands/cluster/cluster_plan.h"
#include "commands/cluster/participant.h"
#include "commands/program.h"
#include "commands/test/printer.h"
#include "output/cluster_text.h"
#include "util/text.h"
#include "util/units.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

// Rank 0 runs this. It schedules the rounds, keeps the results and gives the verdict.
class Coordinator {
 public:
  Coordinator(const ClusterPlan& plan, Participant& participant)
      : plan_(&plan),
        participant_(&participant),
        record_{.tool = plan.options.test.tool(),
                .command = plan.command,
                .pattern = std::string(name_in(pairing_names, plan.rules.pairing)),
                .started_at = show_time(std::chrono::system_clock::now()),
                .is_latency = plan.rules.is_latency,
                .members = participant.members()} {
    if (plan.save_path) saved_.emplace(*plan.save_path);
    if (plan.junit_path) junit_.emplace(*plan.junit_path);
    if (plan.bad_hosts_path) bad_hosts_.emplace(*plan.bad_hosts_path);
  }

  [[nodiscard]] bool conduct() {
    const PairSchedule schedule(record_.members, plan_->rules);
    open_journal();
    print(fmt::format("{}: {} of {} ranks, in {}\n", printable(record_.command), record_.pattern,
                      record_.members.size(), counted(schedule.size(), "round")));
    const Instant began_at = steady_now();
    Instant told_at = began_at;
    for (std::size_t round = 0; round < schedule.size(); ++round) {
      std::ranges::move(run(schedule.round(round), false), std::back_inserter(record_.pairs));
      if (steady_now() < told_at + std::chrono::seconds(30)) continue;
      told_at = steady_now();
      const auto done = static_cast<double>(round + 1);
      print(fmt::format(
          "Round {} is done, with about {:.0f} s to go\n", round + 1,
          in_seconds(told_at - began_at) / done * (static_cast<double>(schedule.size()) - done)));
    }
    std::vector<PairResult> retests;
    const ClusterVerdict verdict =
        find_faults(record_.members, record_.pairs, plan_->rules,
                    [&](Pair pair) { return retests.emplace_back(run({pair}, true).front()); });
    record_.pairs.insert(record_.pairs.end(), retests.begin(), retests.end());
    publish(pronounce(record_, verdict, plan_->rules), retests.size());
    return record_.is_good;
  }

  // No further pair can run, so the verdict is on the rounds that are done.
  void give_up(const std::vector<Rank>& frozen) {
    for (const Rank rank : frozen) {
      record_.members[rank].is_frozen = true;
      record_.members[rank].problem =
          fmt::format("it stopped answering in round {}, so the run ends there", rounds_ + 1);
    }
    ClusterRules rules = plan_->rules;
    rules.most_retests = 0;
    publish(pronounce(record_, find_faults(record_.members, record_.pairs, rules, {}), rules), 0);
  }

 private:
  [[nodiscard]] std::string journal_path() const { return *plan_->save_path + ".partial"; }

  void open_journal() {
    if (!saved_ || saved_->is_in_place()) return;
    journal_ = Descriptor::checked(
        open(journal_path().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
        ("write " + printable(journal_path())).c_str());
    write_all(journal_.get(), cluster_document(record_), printable(journal_path()));
  }

  std::vector<PairResult> run(const std::vector<Pair>& pairs, bool is_retest) {
    std::vector<PairResult> results = participant_->run_round(pairs).value();
    for (PairResult& result : results) {
      result.round = rounds_;
      result.is_retest = is_retest;
    }
    ++rounds_;
    if (journal_)
      write_all(journal_.get(), journal_entry(record_, results), printable(journal_path()));
    return results;
  }

  void publish(const std::vector<CaseResult>& cases, std::size_t retests) const {
    constexpr std::size_t most_lines = 20;
    std::string hosts;
    for (const std::string& host : record_.bad_hosts) hosts += printable(host) + '\n';
    if (bad_hosts_) bad_hosts_->replace(hosts);
    if (junit_) junit_->replace(junit_xml("perftest cluster", cases));
    if (saved_) saved_->replace(cluster_document(record_));
    if (journal_) unlink(journal_path().c_str());

    std::string text = plan_->rules.has_hub() ? shares_text(record_) : "";
    const std::vector<std::string>& lines = record_.verdict;
    for (const std::string& line : std::span(lines).first(std::min(lines.size(), most_lines)))
      text += printable(line, 800) + '\n';
    if (lines.size() > most_lines)
      text += fmt::format("And {} more, which --save keeps.\n", lines.size() - most_lines);
    print(text + fmt::format("{}: bad hosts: {}; retests: {}\n", record_.is_good ? "Pass" : "Fail",
                             record_.bad_hosts.size(), retests));
  }

  const ClusterPlan* plan_;
  Participant* participant_;
  ClusterResult record_;
  std::optional<OutputFile> saved_;
  std::optional<OutputFile> junit_;
  std::optional<OutputFile> bad_hosts_;
  Descriptor journal_;
  std::uint32_t rounds_ = 0;
};

// Returns nothing on every rank if any rank's command line is wrong.
std::optional<ClusterPlan> agree_on_plan(Communicator& communicator,
                                         const std::vector<std::string>& arguments) {
  std::optional<ClusterPlan> plan;
  std::string mistake;
  try {
    plan = plan_cluster(arguments);
  } catch (const Error& problem) {
    mistake = problem.what() + (problem.fix().empty() ? "" : "\n  " + problem.fix());
  }
  for (const std::string& other : communicator.gather(mistake))
    if (mistake.empty()) mistake = other;
  mistake = communicator.broadcast(mistake);
  if (mistake.empty()) return plan;
  if (communicator.rank() == 0) complain("perftest cluster", mistake);
  return std::nullopt;
}

Duration timeout_of(const ClusterPlan& plan) {
  return plan.options.timeout.value_or(defaults::timeout);
}

// Reports frozen ranks on stderr when there is no verdict. Their hosts are known only once the
// ranks have met.
Communicator::FrozenRanks complaint_of(std::span<const Member> members) {
  return [members](const std::vector<Rank>& frozen) {
    const Rank first = frozen.front();
    complain("perftest cluster",
             fmt::format(
                 "rank {}{} has stopped answering{}", first,
                 first < members.size() ? " on " + printable(members[first].host) : "",
                 frozen.size() > 1 ? fmt::format(", and so have {} more", frozen.size() - 1) : ""),
             first == 0 ? "with --save FILE, the finished rounds are in FILE.partial" : "");
  };
}

bool lead(Communicator& communicator, const ClusterPlan& plan, Participant& participant) {
  try {
    const std::vector<Member>& members = participant.members();
    if (std::ranges::all_of(members, &Member::has_unknown_name))
      throw Error("no host's name resolves on the others",
                  "for rank 0, " + *members.front().problem);
    if (std::ranges::all_of(members,
                            [](const Member& member) { return member.problem.has_value(); }))
      throw Error("no rank can run it", "at rank 0, " + *members.front().problem,
                  "run 'perftest info' on " + printable(members.front().host));
    participant.require_descriptors(plan.rules);
    Coordinator coordinator(plan, participant);
    communicator.watch(timeout_of(plan),
                       [&](const std::vector<Rank>& frozen) { coordinator.give_up(frozen); });
    return coordinator.conduct();
  } catch (const std::exception& problem) {
    complain("perftest cluster", as_error(problem).what(), as_error(problem).fix());
    return false;
  }
}

int take_part(Communicator& communicator, const std::vector<std::string>& arguments) {
  communicator.watch(defaults::timeout, complaint_of({}));
  const auto plan = agree_on_plan(communicator, arguments);
  if (!plan) return EXIT_FAILURE;
  if (communicator.size() == 1)
    throw Error("it is alone, and needs a launcher to start a rank for each adapter", {},
                "such as: mpirun -n 64 --bind-to none perftest cluster -- " +
                    printable(plan->command) +
                    "\n  The launcher must be of the MPI that it was built with.");
  communicator.watch(timeout_of(*plan), complaint_of({}));
  Participant participant(communicator, plan->options);
  const bool is_good = communicator.rank() == 0 && lead(communicator, *plan, participant);
  communicator.watch(timeout_of(*plan), complaint_of(participant.members()));
  while (participant.run_round(std::nullopt)) continue;
  return communicator.broadcast(is_good ? "good" : "").empty() ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace

int cluster_command(Communicator& communicator, int argc, const char* const* argv) noexcept {
  return run_program("perftest cluster", argc, argv,
                     [&](const std::vector<std::string>& arguments) {
                       return take_part(communicator, arguments);
                     });
}

}  // namespace perftest
