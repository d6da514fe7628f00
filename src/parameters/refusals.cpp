#include "parameters/refusals.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "parameters/defaults.h"
#include "parameters/options.h"
#include "parameters/raw_refusals.h"

namespace perftest {
namespace {

void refuse_options_of_other_tools(const Request& request) {
  for (const Option* option : all_options()) {
    if (option->tools.contains(request.test) || option->elsewhere >= Elsewhere::noted) continue;
    const auto typed = option->value.show(request);
    if (!typed || (option->elsewhere == Elsewhere::refused_above_one && typed == "1")) continue;
    throw Error(fmt::format("{} is only for {}", option->label(), option->tools.name));
  }
}

void refuse_impossible_verbs(const Request& request) {
  const Test test = request.test;
  refuse_if(request.transport == Transport::raw,
            "--connection (-c) RawEth is only for the raw Ethernet tools");
  refuse_if(request.transport == Transport::uc && test.fetches(),
            "--connection (-c) UC has no reads or atomics", "use -c RC");
  refuse_if(request.transport == Transport::ud && test.verb != Verb::send,
            "--connection (-c) UD has only sends", "use -c RC, or a send tool");
  refuse_if(test.verb == Verb::atomic &&
                request.size_bytes.value_or(defaults::atomic_bytes) != defaults::atomic_bytes,
            "--size (-s) must be 8, the size of an atomic operation");
  refuse_if(test.fetches() && request.receive_depth.value_or(1) > 1,
            "--rx-depth (-r) is only for the send tools");
}

void refuse_impossible_timing(const Request& request) {
  refuse_if(request.duration && request.all_sizes, "--all (-a) cannot run with --duration (-D)",
            "give -n instead of -D, or one size with -s");
  refuse_if(request.duration && request.events, "--events (-e) cannot run with --duration (-D)",
            "give -n instead of -D");
  const Duration duration = request.duration.value_or(defaults::duration);
  if (request.margin && 2 * *request.margin >= duration)
    throw Error(fmt::format("--margin (-f) of {} at each end leaves nothing to measure",
                            show_seconds(*request.margin)),
                {},
                fmt::format("give a --duration (-D) above {}", show_seconds(2 * *request.margin)));
}

void refuse_impossible_output(const Request& request) {
  const bool table = request.format.value_or(Format::table) == Format::table;
  if (request.one_figure) {
    refuse_if((request.one_figure == Figure::latency) != request.test.is_latency(),
              request.test.is_latency() ? "--output must be latency in a latency tool"
                                        : "--output must be bandwidth or message_rate here");
    refuse_if(!table, "--output and --format both say what stdout carries", "give one of them");
  }
  refuse_if(request.details && request.format == Format::csv, "--details has no place in CSV",
            "--format json holds all of it");
  refuse_if((request.list_sorted || request.list_unsorted) && !table,
            "-H and -U list samples only with --format table");
  refuse_if(request.cycles && !table, "--report-cycles (-C) is only for --format table",
            "JSON and CSV are in nanoseconds");
}

}  // namespace

void refuse_if(bool condition, const char* what, const char* fix) {
  if (condition) throw Error(what, {}, fix);
}

std::vector<std::string> ignored_options(const Request& request) {
  std::vector<std::string> notes;
  for (const Option* option : all_options())
    if (option->elsewhere == Elsewhere::noted && !option->tools.contains(request.test) &&
        option->value.show(request))
      notes.push_back(
          fmt::format("{} is ignored, as it is only for {}", option->label(), option->tools.name));
  if (request.test.raw && request.host)
    notes.emplace_back("the host is ignored, as frames go by their addresses");
  return notes;
}

void refuse_contradictions(const Request& request) {
  refuse_if(request.loopback && request.host,
            "--loopback runs both ends here, so it takes no host");
  refuse_options_of_other_tools(request);
  if (request.test.raw)
    refuse_raw_contradictions(request);
  else
    refuse_impossible_verbs(request);
  refuse_impossible_timing(request);
  refuse_impossible_output(request);
}

}  // namespace perftest
