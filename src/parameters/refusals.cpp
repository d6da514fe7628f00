#include "parameters/refusals.h"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "parameters/defaults.h"
#include "parameters/machine_refusals.h"
#include "parameters/option_table.h"
#include "parameters/pace.h"
#include "parameters/raw_refusals.h"
#include "parameters/study_refusals.h"
#include "util/error.h"
#include "util/units.h"

namespace perftest {
namespace {

void refuse_options_of_other_tools(const Options& options) {
  for (const Option* option : all_options()) {
    if (option->tools.contains(options.test) || option->elsewhere >= Elsewhere::noted) continue;
    const auto typed = option->value.show(options);
    if (!typed || (option->elsewhere == Elsewhere::refused_above_one && typed == "1") ||
        (option->elsewhere == Elsewhere::refused_above_zero && typed == "0"))
      continue;
    throw Error(fmt::format("{} is only for {}", option->label(), option->tools.name));
  }
}

void refuse_impossible_verbs(const Options& options) {
  const Test test = options.test;
  refuse_if(options.transport == Transport::raw,
            "--connection (-c) RawEth is only for the raw Ethernet tools");
  refuse_if(options.transport == Transport::uc && test.fetches(),
            "--connection (-c) UC has no reads or atomics", "use -c RC");
  refuse_if(options.transport == Transport::ud && test.verb != Verb::send,
            "--connection (-c) UD has only sends", "use -c RC, or a send tool");
  refuse_if(test.verb == Verb::atomic &&
                options.size_bytes.value_or(defaults::atomic_bytes) != defaults::atomic_bytes,
            "--size (-s) must be 8, the size of an atomic operation");
  refuse_if(test.fetches() && options.receive_depth.value_or(1) > 1,
            "--rx-depth (-r) is only for the send tools");
}

void refuse_impossible_transports(const Options& options) {
  const Test test = options.test;
  const Transport transport = options.transport.value_or(Transport::rc);
  const auto refuse_with = [&](bool typed, const char* other) {
    if (typed)
      throw Error(fmt::format("--connection (-c) {} cannot run with {}",
                              name_in(transport_names, transport), other));
  };
  refuse_with(options.cm_queues && transport != Transport::rc && transport != Transport::ud,
              "--rdma_cm (-R)");
  refuse_with(options.uses_post_send && (transport == Transport::dc ||
                                         (transport == Transport::srd && test.verb != Verb::send)),
              "--use_old_post_send");
  if (transport != Transport::srd) return;
  refuse_with(test.verb == Verb::atomic, "an atomic tool");
  refuse_with(options.shared_receive_queue, "--use-srq");
  refuse_with(test.verb == Verb::write && test.is_latency() && !options.writes_immediate(),
              "ib_write_lat without --write_with_imm, as bytes may land in any order");
}

void refuse_impossible_paths(const Options& options) {
  refuse_if(options.tos && !options.cm_queues, "--tos (-T) needs --rdma_cm (-R)",
            "without -R, --tclass sets the traffic class");
  refuse_if(options.hop_limit.value_or(64) != 64,
            "--hop_limit (-L) is only for the raw Ethernet tools");
  refuse_if(options.reversed && options.cm_queues && options.transport == Transport::ud &&
                !options.test.is_latency() && !options.bidirectional,
            "--reversed cannot run with --rdma_cm (-R) on UD", "swap the two hosts instead");
  refuse_if(options.dual_port && options.cm_queues,
            "--dualport (-O) cannot run with --rdma_cm (-R)");
  refuse_if(
      options.report_per_port && !(options.dual_port && (options.duration || options.endless)),
      "--report-per-port needs --dualport (-O) and --duration (-D)");
  refuse_if(options.report_per_port && options.test.verb == Verb::send &&
                (options.shared_receive_queue || options.transport >= Transport::xrc),
            "--report-per-port cannot run with --use-srq, or with a --connection (-c) of XRC or "
            "DC, in ib_send_bw");
  refuse_if(options.connectionless && (!options.multicast_group || !options.endless ||
                                       options.side() == Side::client || options.reversed),
            "--connectionless is for a server with --mcg (-g) and --run_infinitely");
  if (!options.multicast_group) return;
  refuse_if(options.cm_queues, "--mcg (-g) cannot run with --rdma_cm (-R)");
  refuse_if(options.qps > 1, "--mcg (-g) cannot run with a --qp (-q) above 1");
  refuse_if(options.dual_port, "--mcg (-g) cannot run with --dualport (-O)");
}

void refuse_impossible_waiting(const Options& options) {
  refuse_if(options.events && options.test.verb == Verb::write && options.test.is_latency() &&
                !options.writes_immediate(),
            "--events (-e) cannot run in ib_write_lat without --write_with_imm");
  refuse_if(options.vector && !options.events, "--vector (-X) needs --events (-e)");
}

void refuse_impossible_timing(const Options& options) {
  const Duration duration = options.duration.value_or(defaults::duration);
  if (options.margin && !options.endless && 2 * *options.margin >= duration)
    throw Error(fmt::format("--margin (-f) of {} at each end leaves nothing to measure",
                            show_seconds(*options.margin)),
                {},
                fmt::format("give a --duration (-D) above {}", show_seconds(2 * *options.margin)));
}

void refuse_impossible_output(const Options& options) {
  const bool table = options.format.value_or(Format::table) == Format::table;
  if (options.one_figure) {
    refuse_if((options.one_figure == Figure::latency) != options.test.is_latency(),
              options.test.is_latency() ? "--output must be latency in a latency tool"
                                        : "--output must be bandwidth or message_rate here");
    refuse_if(!table, "--output and --format both say what stdout carries", "give one of them");
  }
  refuse_if(options.details && options.format == Format::csv, "--details has no place in CSV",
            "--format json holds all of it");
  refuse_if((options.list_sorted || options.list_unsorted) && !table,
            "-H and -U list samples only with --format table");
  refuse_if(options.cycles && !table, "--report-cycles (-C) is only for --format table",
            "JSON and CSV are in nanoseconds");
}

}  // namespace

void refuse_if(bool condition, const char* what, const char* fix) {
  if (condition) throw Error(what, {}, fix);
}

std::vector<std::string> ignored_options(const Options& options) {
  std::vector<std::string> notes;
  for (const Option* option : all_options())
    if (option->elsewhere == Elsewhere::noted && !option->tools.contains(options.test) &&
        option->value.show(options))
      notes.push_back(
          fmt::format("{} is ignored, as it is only for {}", option->label(), option->tools.name));
  const auto needs = [&](bool unused, const char* option, const char* companion) {
    if (unused) notes.push_back(fmt::format("{} has no effect {}", option, companion));
  };
  const bool is_verbs = !options.test.raw;
  needs(options.rate_unit && options.test.streams() && !options.rate_limit, "--rate_units",
        "without --rate_limit");
  needs(is_verbs && options.mapped_offset && !options.mapped_file, "--mmap-offset",
        "without --mmap");
  needs(is_verbs && options.retry_count && !options.control_over_cm(), "--retry_count",
        "without -R or -z");
  needs(is_verbs && options.test.verb == Verb::send && options.group && !options.multicast_group,
        "--MGID", "without --mcg (-g)");
  needs(options.test.is_ping_pong() && options.test.verb == Verb::write && options.payload_path,
        "--payload_file_path", "in ib_write_lat");
  needs(options.own_warm_up && options.write_immediate && !options.test.is_latency(),
        "--perform_warm_up", "with --write_with_imm");
  needs(options.report_both && options.bidirectional && (options.all_sizes || options.endless),
        "--report-both", "with -a or --run_infinitely, but --format json has each direction");
  needs(options.own_warm_up && options.verifies(), "--perform_warm_up", "with --verify");
  needs(options.all_sizes && options.endless, "--all (-a)",
        "with --run_infinitely, which keeps to one size");
  needs(options.cpu_use && !options.duration, "--cpu_util", "without --duration (-D)");
  needs(options.cm_queues &&
            (options.traffic_class || options.flow_labels || options.destination_lid ||
             options.pkey_index || options.service_level > 0),
        "what --sl (-S), --tclass, --flow_label, --dlid or --pkey_index says",
        "with --rdma_cm (-R), whose route decides");
  if (options.test.raw && options.host)
    notes.emplace_back("the host is ignored, as frames go by their addresses");
  return notes;
}

void refuse_contradictions(const Options& options) {
  refuse_if(options.loopback && options.host,
            "--loopback runs both ends here, so it takes no host");
  refuse_options_of_other_tools(options);
  if (options.test.raw)
    refuse_raw_contradictions(options);
  else {
    refuse_impossible_verbs(options);
    refuse_impossible_transports(options);
    refuse_impossible_paths(options);
  }
  refuse_if(options.loopback && options.cm_control && !options.cm_queues,
            "--comm_rdma_cm (-z) cannot run with --loopback", "its two ends share a socket pair");
  refuse_if(options.peer_device && !options.loopback, "--peer-dev needs --loopback");
  refuse_impossible_waiting(options);
  refuse_impossible_pace(options);
  refuse_impossible_machine(options);
  refuse_impossible_study(options);
  refuse_impossible_timing(options);
  refuse_impossible_output(options);
}

}  // namespace perftest
