#include "parameters/refusals.h"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "parameters/defaults.h"
#include "parameters/machine_refusals.h"
#include "parameters/options.h"
#include "parameters/pace.h"
#include "parameters/raw_refusals.h"
#include "parameters/study_refusals.h"

namespace perftest {
namespace {

void refuse_options_of_other_tools(const Request& request) {
  for (const Option* option : all_options()) {
    if (option->tools.contains(request.test) || option->elsewhere >= Elsewhere::noted) continue;
    const auto typed = option->value.show(request);
    if (!typed || (option->elsewhere == Elsewhere::refused_above_one && typed == "1") ||
        (option->elsewhere == Elsewhere::refused_above_zero && typed == "0"))
      continue;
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

void refuse_impossible_transports(const Request& request) {
  const Test test = request.test;
  const Transport transport = request.transport.value_or(Transport::rc);
  const auto refuse_with = [&](bool typed, const char* other) {
    if (typed)
      throw Error(fmt::format("--connection (-c) {} cannot run with {}",
                              name_in(transport_names, transport), other));
  };
  refuse_with(request.cm_queues && transport != Transport::rc && transport != Transport::ud,
              "--rdma_cm (-R)");
  refuse_with(request.uses_post_send && (transport == Transport::dc ||
                                         (transport == Transport::srd && test.verb != Verb::send)),
              "--use_old_post_send");
  if (transport != Transport::srd) return;
  refuse_with(test.verb == Verb::atomic, "an atomic tool");
  refuse_with(request.shared_receive_queue, "--use-srq");
  refuse_with(test.verb == Verb::write && test.is_latency() && !request.writes_immediate(),
              "ib_write_lat without --write_with_imm, as bytes may land in any order");
}

void refuse_impossible_paths(const Request& request) {
  refuse_if(request.tos && !request.cm_queues, "--tos (-T) needs --rdma_cm (-R)",
            "without -R, --tclass sets the traffic class");
  refuse_if(request.hop_limit.value_or(64) != 64,
            "--hop_limit (-L) is only for the raw Ethernet tools");
  refuse_if(request.reversed && request.cm_queues && request.transport == Transport::ud &&
                !request.test.is_latency() && !request.bidirectional,
            "--reversed cannot run with --rdma_cm (-R) on UD", "swap the two hosts instead");
  refuse_if(request.dual_port && request.cm_queues,
            "--dualport (-O) cannot run with --rdma_cm (-R)");
  refuse_if(
      request.report_per_port && !(request.dual_port && (request.duration || request.for_ever)),
      "--report-per-port needs --dualport (-O) and --duration (-D)");
  refuse_if(request.report_per_port && request.test.verb == Verb::send &&
                (request.shared_receive_queue || request.transport >= Transport::xrc),
            "--report-per-port cannot run with --use-srq, or with a --connection (-c) of XRC or "
            "DC, in ib_send_bw");
  refuse_if(request.connectionless && (!request.multicast_group || !request.for_ever ||
                                       request.side() == Side::client || request.reversed),
            "--connectionless is for a server with --mcg (-g) and --run_infinitely");
  if (!request.multicast_group) return;
  refuse_if(request.cm_queues, "--mcg (-g) cannot run with --rdma_cm (-R)");
  refuse_if(request.bidirectional, "--mcg (-g) cannot run with --bidirectional (-b)");
  refuse_if(request.qps > 1, "--mcg (-g) cannot run with a --qp (-q) above 1");
  refuse_if(request.dual_port, "--mcg (-g) cannot run with --dualport (-O)");
}

void refuse_impossible_waiting(const Request& request) {
  refuse_if(request.events && request.test.verb == Verb::write && !request.writes_immediate(),
            "--events (-e) cannot run in a write tool without --write_with_imm");
  refuse_if(request.vector && !request.events, "--vector (-X) needs --events (-e)");
  refuse_if(request.events && request.for_ever, "--events (-e) cannot run with --run_infinitely");
}

void refuse_impossible_timing(const Request& request) {
  refuse_if(request.duration && request.all_sizes && !request.for_ever,
            "--all (-a) cannot run with --duration (-D)",
            "give -n instead of -D, or one size with -s");
  refuse_if(request.duration && request.events, "--events (-e) cannot run with --duration (-D)",
            "give -n instead of -D");
  const Duration duration = request.duration.value_or(defaults::duration);
  if (request.margin && !request.for_ever && 2 * *request.margin >= duration)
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
  const auto needs = [&](bool unused, const char* option, const char* companion) {
    if (unused) notes.push_back(fmt::format("{} has no effect {}", option, companion));
  };
  const bool is_verbs = !request.test.raw;
  needs(request.rate_unit && request.test.streams() && !request.rate_limit, "--rate_units",
        "without --rate_limit");
  needs(is_verbs && request.mapped_offset && !request.mapped_file, "--mmap-offset",
        "without --mmap");
  needs(is_verbs && request.retry_count && !request.control_over_cm(), "--retry_count",
        "without -R or -z");
  needs(is_verbs && request.test.verb == Verb::send && request.group && !request.multicast_group,
        "--MGID", "without --mcg (-g)");
  needs(request.test.is_ping_pong() && request.test.verb == Verb::write && request.payload_path,
        "--payload_file_path", "in ib_write_lat");
  needs(request.own_warm_up && request.write_immediate && !request.test.is_latency(),
        "--perform_warm_up", "with --write_with_imm");
  needs(request.report_both && request.bidirectional && (request.all_sizes || request.for_ever),
        "--report-both", "with -a or --run_infinitely, but --format json has each direction");
  needs(request.own_warm_up && request.verifies(), "--perform_warm_up", "with --verify");
  needs(request.all_sizes && request.for_ever, "--all (-a)",
        "with --run_infinitely, which keeps to one size");
  needs(request.cpu_use && !request.duration, "--cpu_util", "without --duration (-D)");
  needs(request.cm_queues &&
            (request.traffic_class || request.flow_labels || request.destination_lid ||
             request.pkey_index || request.service_level > 0),
        "what --sl (-S), --tclass, --flow_label, --dlid or --pkey_index says",
        "with --rdma_cm (-R), whose route decides");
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
  else {
    refuse_impossible_verbs(request);
    refuse_impossible_transports(request);
    refuse_impossible_paths(request);
  }
  refuse_if(request.loopback && request.cm_control && !request.cm_queues,
            "--comm_rdma_cm (-z) cannot run with --loopback", "its two ends share a socket pair");
  refuse_if(request.peer_device && !request.loopback, "--peer-dev needs --loopback");
  refuse_impossible_waiting(request);
  refuse_impossible_pace(request);
  refuse_impossible_machine(request);
  refuse_impossible_study(request);
  refuse_impossible_timing(request);
  refuse_impossible_output(request);
}

}  // namespace perftest
