#include "commands/cluster/participant.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "backend/verbs/devices/system/system_device.h"
#include "commands/cluster/pair_end.h"
#include "host/socket_address.h"
#include "host/sysfs.h"
#include "options/make_plan.h"
#include "run/run.h"
#include "util/json_tree.h"
#include "util/text.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

Tree share_of_rank_0(Communicator& communicator, const Tree& tree) {
  return Tree::parse(communicator.broadcast(text_of(tree)));
}

// Concatenates the lists of all ranks.
Tree collect(Communicator& communicator, const Tree& list) {
  Tree all = Tree::array();
  for (const std::string& text : communicator.gather(text_of(list)))
    for (Tree& item : Tree::parse(text)) all.push_back(std::move(item));
  return all;
}

struct Assignment {
  Assignment(std::size_t place, const Options& options, Side side)
      : index(place), end(options, side) {}

  std::size_t index;  // This is the pair's index in the round.
  PairEnd end;
  std::future<PairResult> result;
};

// Returns the bits per second that the port and its PCIe link allow. A software device has no such
// figure, because the CPU limits it.
std::optional<double> capacity_of(const PortInfo& port) {
  if (!port.is_hardware) return std::nullopt;
  const auto pcie = read_port_conditions(port.folders()).pcie_bits_per_second();
  return pcie && port.link_bits_per_second ? std::min(pcie, port.link_bits_per_second)
                                           : std::max(pcie, port.link_bits_per_second);
}

// Returns false once the job has been `due` for `timeout`. A pause of this process does not count.
bool poll_until_done(const auto& job, Communicator& communicator, Duration timeout,
                     const auto& due) {
  constexpr std::chrono::milliseconds nap(50);
  for (Duration waited{}; job.wait_for(nap) == std::future_status::timeout;
       communicator.poll_peer()) {
    if (due()) waited += nap;
    if (waited > timeout) return false;
  }
  return true;
}

bool always() { return true; }

void await_set_up(std::list<Assignment>& assignments, Barrier& line, Communicator& communicator,
                  Duration timeout) {
  const auto arrived = std::async(std::launch::async, [&] { line.arrivals.wait(); });
  if (poll_until_done(arrived, communicator, timeout, always)) return;
  // Stopping the unconnected ends frees any that is only waiting for a stuck partner.
  for (Assignment& assignment : assignments)
    if (!assignment.end.is_connected())
      assignment.end.stop(Error(fmt::format("the set-up took over {:.0f} s", in_seconds(timeout)),
                                "raise --timeout if that is expected"));
  if (!poll_until_done(arrived, communicator, timeout, always)) communicator.report_stuck();
}

// A pair takes the client's figure. It takes the client's failure too, unless only the server
// failed.
std::vector<PairResult> merge_ends(const std::vector<Pair>& pairs, const Tree& ends) {
  std::vector<PairResult> results(pairs.size());
  for (const Tree& end : ends) {
    PairResult& result = results.at(end.at("index"));
    const std::string failure = text_in(end, "failure");
    const bool is_client = end.at("client");
    if (!failure.empty() && (is_client || result.failure.empty())) result.failure = failure;
    if (!is_client) continue;
    result.figure = value_of<double>(end, "figure");
    result.seconds = end.at("seconds");
    result.lost = end.at("lost");
    result.offered_messages = end.at("offered");
  }
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    results[index].pair = pairs[index];
    if (!results[index].figure && results[index].failure.empty())
      results[index].failure = "nothing was measured";
  }
  return results;
}

}  // namespace

// A thread that waits in a driver or for a file cannot be ended, so its rank counts as frozen.
Duration Participant::timeout() const {
  return std::max<Duration>(3 * options_.timeout.value_or(defaults::timeout),
                            std::chrono::seconds(5));
}

void Participant::await(const std::function<void()>& job) {
  auto done = std::async(std::launch::async, job);
  if (!poll_until_done(done, *communicator_, timeout(), always)) communicator_->report_stuck();
  done.get();
}

// Checks that the host names resolve, or else a bad name's partners would be blamed too. Three
// hosts look up every name. If none resolves it, the name is bad; otherwise the hosts that failed
// are.
void Participant::check_names() {
  std::map<std::string, Rank> askers;
  for (Rank rank = 0; rank < members_.size() && askers.size() < 3; ++rank)
    askers.try_emplace(members_[rank].host, rank);
  const std::string own = members_[communicator_->rank()].host;
  std::set<std::string> names;
  if (askers.contains(own) && askers.at(own) == communicator_->rank())
    for (Rank rank = 0; rank < members_.size(); ++rank)
      if (members_[rank].host != own && addresses_[rank] == members_[rank].host)
        names.insert(addresses_[rank]);

  Tree unknown = Tree::array();
  for (const std::string& name : names) {
    try {
      await([&] { static_cast<void>(look_up(name, options_.ipv6_control)); });
    } catch (const Error& problem) {
      unknown.push_back(Tree::array({name, own, problem.what()}));
    }
  }
  const auto failures = share_of_rank_0(*communicator_, collect(*communicator_, unknown))
                            .get<std::vector<std::array<std::string, 3>>>();
  std::map<std::string, std::size_t> times_unknown;
  for (const auto& [name, asker, cause] : failures) ++times_unknown[name];
  std::map<std::string, std::string> problems;
  for (const auto& [name, asker, cause] : failures) {
    if (times_unknown[name] == askers.size() - askers.count(name))
      problems[name] = cause + "; mend the name, or give it --bind_source_ip";
    else
      problems.try_emplace(asker,
                           cause + "; other hosts know that name, so check this one's resolver");
  }
  for (Member& member : members_)
    if (const auto problem = problems.find(member.host);
        problem != problems.end() && !member.problem) {
      member.problem = problem->second;
      member.has_unknown_name = true;
    }
}

// A port that is down is taken too, since the cluster test exists to find such faults.
Member Participant::take_adapter(const std::string& host, std::vector<unsigned>& cores) {
  Member member{.host = host};
  try {
    std::vector<std::string> names =
        options_.device ? split(*options_.device, ',') : system_device_names();
    if (!options_.device)
      std::ranges::sort(names, {},
                        [](const std::string& name) { return std::pair(name.size(), name); });
    if (!options_.device) adapters_ = names.size();
    if (!names.empty()) {
      member.rail = communicator_->local_rank() % static_cast<std::uint32_t>(names.size());
      options_.device = member.device = names[member.rail];
    }
    // This needs its own thread, because `LocalHost` pins the calling thread.
    await([&] {
      Watchdog watchdog;
      const LocalHost local_host(options_, CoreShare::alone, watchdog);
      Options as_client = options_;
      as_client.host = host;
      static_cast<void>(
          make_plan(as_client, Side::client, local_host.port().capabilities, std::nullopt));
      cores = Topology().in_spreading_order(local_host.placement().traffic);
      member.capacity = capacity_of(local_host.port());
    });
  } catch (const std::exception& problem) {
    member.problem = as_error(problem).what();
  }
  return member;
}

Participant::Participant(Communicator& communicator, Options options)
    : communicator_(&communicator), options_(std::move(options)) {
  const std::string host = machine_facts().at("host");
  std::vector<unsigned> cores;
  const Member own = take_adapter(host, cores);
  const Tree card{{"host", host},
                  {"address", options_.source_address.value_or("")},
                  {"device", own.device},
                  {"rail", own.rail},
                  {"capacity", own.capacity ? Tree(*own.capacity) : Tree()},
                  {"adapters", adapters_},
                  {"shares", communicator.local_rank() >= adapters_},
                  {"problem", own.problem ? Tree(*own.problem) : Tree()},
                  {"descriptors", descriptor_limit()},
                  {"cores", show_cpus({cores.begin(), cores.end()})}};
  const Tree cards = share_of_rank_0(communicator, collect(communicator, Tree::array({card})));
  std::size_t most_adapters = 0;
  for (const Tree& each : cards)
    most_adapters = std::max(most_adapters, each.at("adapters").get<std::size_t>());
  std::size_t place = 0;
  std::size_t neighbours = 0;
  for (const Tree& each : cards) {
    if (members_.size() == communicator.rank()) place = neighbours;
    if (each.at("host") == cards.at(communicator.rank()).at("host") &&
        each.at("cores") == card.at("cores"))
      ++neighbours;
    members_.push_back(
        {text_in(each, "host"), text_in(each, "device"), each.at("rail").get<std::uint32_t>(),
         value_of<std::string>(each, "problem"), value_of<double>(each, "capacity")});
    if (const auto adapters = each.at("adapters").get<std::size_t>();
        adapters > 0 && adapters < most_adapters && each.at("shares") == true)
      members_.back() = {
          .host = members_.back().host,
          .problem = fmt::format("no adapter is left for it: its host has {}, and another has {}",
                                 adapters, most_adapters)};
    descriptor_limits_.push_back(each.value("descriptors", UINT64_MAX));
    const char* loopback = options_.ipv6_control ? "::1" : "127.0.0.1";
    const std::string by_name = members_.back().host == host ? loopback : members_.back().host;
    addresses_.push_back(text_in(each, "address").empty() ? by_name : text_in(each, "address"));
  }
  check_names();

  // With under two cores per rank, a watchdog would share its loop's core, so nothing is pinned.
  if (neighbours < 2 || cores.size() < 2 * neighbours) return;
  options_.numa_node.reset();
  options_.cores.emplace();
  for (; place < cores.size(); place += neighbours) options_.cores->insert(cores[place]);
}

// A pair that ran out of descriptors would fail, and be taken for a bad path.
void Participant::require_descriptors(const ClusterRules& rules) const {
  if (!rules.has_hub() || rules.hub >= members_.size()) return;
  constexpr std::uint64_t for_process = 64;
  constexpr std::uint64_t for_pair = 12;
  constexpr std::uint64_t for_thread = 6;
  const std::uint64_t buffers = options_.mr_per_qp ? options_.qps.value_or(1) : 0;
  const std::uint64_t needed =
      for_process +
      ((members_.size() - 1) * (for_pair + (for_thread * options_.thread_count()) + buffers));
  if (const std::uint64_t limit = descriptor_limits_.at(rules.hub); limit < needed)
    throw Error(
        fmt::format("rank {} cannot meet {} others at once", rules.hub, members_.size() - 1),
        fmt::format("it may open {} descriptors, and needs about {}", limit, needed),
        "raise the hard limit ('ulimit -Hn') on " + printable(members_[rules.hub].host));
}

std::optional<std::vector<PairResult>> Participant::run_round(
    const std::optional<std::vector<Pair>>& wanted) {
  Tree list = wanted ? Tree::array() : Tree();
  for (const Pair pair : wanted.value_or(std::vector<Pair>()))
    list.push_back({pair.client, pair.server});
  list = share_of_rank_0(*communicator_, list);
  if (list.is_null()) return std::nullopt;

  std::vector<Pair> pairs;
  std::list<Assignment> assignments;
  Tree listeners = Tree::array();
  for (const Tree& each : list) {
    const Pair pair{each.at(0).get<Rank>(), each.at(1).get<Rank>()};
    if (pair.client == communicator_->rank() || pair.server == communicator_->rank()) {
      const Side side = pair.client == communicator_->rank() ? Side::client : Side::server;
      assignments.emplace_back(pairs.size(), options_, side);
      if (side == Side::server) {
        const auto [port, password] = assignments.back().end.ticket_for_client();
        listeners.push_back({pairs.size(), Tree::array({port, password})});
      }
    }
    pairs.push_back(pair);
  }
  const auto tickets = share_of_rank_0(*communicator_, collect(*communicator_, listeners))
                           .get<std::map<std::size_t, std::pair<std::uint16_t, std::string>>>();

  std::promise<void> start;
  Barrier line{std::latch(std::ssize(assignments)), start.get_future().share()};
  for (Assignment& assignment : assignments)
    assignment.result = std::async(std::launch::async, [&] {
      const auto& [port, password] = tickets.at(assignment.index);
      return assignment.end.run(addresses_[pairs[assignment.index].server], {port, password}, line);
    });
  await_set_up(assignments, line, *communicator_, timeout());
  communicator_->barrier();
  start.set_value();

  Tree ends = Tree::array();
  for (Assignment& assignment : assignments) {
    if (!poll_until_done(assignment.result, *communicator_,
                         timeout() + options_.wait_before_release.value_or(Duration{}),
                         [&] { return assignment.end.is_ending(); }))
      communicator_->report_stuck();
    const PairResult result = assignment.result.get();
    ends.push_back({{"index", assignment.index},
                    {"client", assignment.end.side() == Side::client},
                    {"figure", result.figure ? Tree(*result.figure) : Tree()},
                    {"seconds", result.seconds},
                    {"lost", result.lost},
                    {"offered", result.offered_messages},
                    {"failure", result.failure}});
  }
  return merge_ends(pairs, collect(*communicator_, ends));
}

}  // namespace perftest
