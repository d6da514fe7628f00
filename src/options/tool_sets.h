#pragma once

#include "options/option_table.h"

namespace perftest {

// The sets of tools that the option table names.
namespace tools {

inline constexpr Tools verbs{[](Test test) { return !test.raw; }, "the ib_* tools"};
inline constexpr Tools raw{[](Test test) { return test.raw; }, "the raw Ethernet tools"};
inline constexpr Tools framing{[](Test test) { return test.moves_frames(); },
                               "the raw Ethernet tools that send frames"};
inline constexpr Tools raw_bandwidth{[](Test test) { return test.raw && !test.is_latency(); },
                                     "raw_ethernet_bw"};
inline constexpr Tools measuring{[](Test test) { return test.times_messages(); },
                                 "the bandwidth tools, the ib_*_lat tools and raw_ethernet_lat"};
inline constexpr Tools traffic{[](Test test) { return test.metric != Metric::rule_rate; },
                               "the tools that send"};
inline constexpr Tools timed{[](Test test) { return test.metric != Metric::burst_latency; },
                             "the tools that can run by time"};
inline constexpr Tools latency{[](Test test) { return test.is_latency(); }, "the latency tools"};
inline constexpr Tools round_trips{[](Test test) { return test.metric == Metric::latency; },
                                   "the latency tools"};
inline constexpr Tools bandwidth{[](Test test) { return !test.is_latency(); },
                                 "the bandwidth tools"};
inline constexpr Tools streams{[](Test test) { return test.streams(); }, "the bandwidth tools"};
inline constexpr Tools verbs_bandwidth{[](Test test) { return !test.is_latency() && !test.raw; },
                                       "the ib_*_bw tools"};
inline constexpr Tools one_sided_bandwidth{
    [](Test test) { return !test.is_latency() && test.verb != Verb::send; },
    "ib_write_bw, ib_read_bw and ib_atomic_bw"};
inline constexpr Tools verbs_sends{[](Test test) { return test.verb == Verb::send && !test.raw; },
                                   "ib_send_lat and ib_send_bw"};
inline constexpr Tools writes{[](Test test) { return test.verb == Verb::write; },
                              "the write tools"};
inline constexpr Tools reads_and_writes{
    [](Test test) { return test.verb == Verb::write || test.verb == Verb::read; },
    "the write and read tools"};
inline constexpr Tools atomics{[](Test test) { return test.verb == Verb::atomic; },
                               "the atomic tools"};
inline constexpr Tools pushes{[](Test test) { return !test.fetches() && traffic.contains(test); },
                              "the send and write tools"};
inline constexpr Tools fetches{[](Test test) { return test.fetches(); },
                               "the read and atomic tools"};
inline constexpr Tools sweeps{[](Test test) { return test.verb != Verb::atomic && !test.raw; },
                              "the ib_send, ib_write and ib_read tools"};
inline constexpr Tools any_size{
    [](Test test) { return test.verb != Verb::atomic && traffic.contains(test); },
    "the send, write and read tools"};

}  // namespace tools

}  // namespace perftest
