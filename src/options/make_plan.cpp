#include "options/make_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "options/endpoint_choice.h"
#include "options/features/features.h"
#include "options/settings.h"
#include "util/units.h"

namespace perftest {

namespace {

// Options that are given only on the other side can make us allocate this much at most.
constexpr std::uint64_t most_memory_for_peer = gibibyte;

// Returns the lower limits and the larger alignments of the two sides.
Offer negotiate(Offer own, const std::optional<Offer>& peer) {
  if (!peer) return own;
  own.kind = peer->kind;
  own.judges_loss = own.judges_loss || peer->judges_loss;
  own.has_gpu = own.has_gpu || peer->has_gpu;
  own.reorders = own.reorders && peer->reorders;
  // Only a perftest-ng peer reports its port's rate.
  if (peer->kind == PeerKind::perftest_ng)
    own.link_bits_per_second = std::min(own.link_bits_per_second, peer->link_bits_per_second);
  own.mtu_bytes = std::min(own.mtu_bytes, peer->mtu_bytes);
  own.max_message_bytes = std::min(own.max_message_bytes, peer->max_message_bytes);
  own.outstanding_reads = std::min(own.outstanding_reads, peer->outstanding_reads);
  own.dc_outstanding_reads = std::min(own.dc_outstanding_reads, peer->dc_outstanding_reads);
  own.page_bytes = std::max(own.page_bytes, peer->page_bytes);
  own.cache_line_bytes = std::max(own.cache_line_bytes, peer->cache_line_bytes);
  return own;
}

void check_row(const Option& option, const Options& options) {
  if (!option.is_in_effect(options)) return;
  if (!option.tools.contains(options.test)) {
    if (option.elsewhere == Elsewhere::refused)
      throw Error(fmt::format("{} is only for {}", option.label(), option.tools.name));
    return;
  }
  if (option.api == Api::verbs && options.uses_fabric)
    throw Error(option.label() + " is only for verbs devices", "libfabric has no such setting")
        .as_unsupported();
  if (option.api == Api::libfabric && !options.uses_fabric)
    throw Error(option.label() + " is only for libfabric", {}, "give -d ofi:PROVIDER")
        .as_unsupported();
  if (!option.needs.empty() && !options.has(option.needs))
    throw Error(fmt::format("{} needs {}", option.label(), find_option(option.needs)->label()));
  for (const auto& [name, reason] : option.excludes)
    refuse_both(options.has(name) && find_option(name)->tools.contains(options.test),
                option.label(), find_option(name)->label(), reason);
}

void check(const Options& options) {
  for (const Option* option : all_options()) check_row(*option, options);
  for (const Feature& feature : features())
    if (feature.check != nullptr) feature.check(options);
}

void apply_row(const Option& option, const Planning& planning) {
  const Test test = planning.options.test;
  auto text = option.show(planning.options);
  if (text && option.elsewhere == Elsewhere::noted && !option.tools.contains(test))
    planning.note(true, fmt::format("{} is ignored, as it is only for {}", option.label(),
                                    option.tools.name));
  if (!text && option.fallback != nullptr) text = option.fallback(test);
  if (text && option.value.apply) option.value.apply(*text, planning.plan, planning.stream);
}

// Without `is_checked` the plan is only an estimate, and nothing is refused.
Plan plan_streams(const Options& options, Side side, const Capabilities& capabilities,
                  const std::optional<Offer>& peer, bool is_checked) {
  check(options);
  std::vector each{options};
  if (auto background = background_stream(options)) each.push_back(std::move(*background));

  Plan plan{.streams = std::vector<StreamPlan>(each.size())};
  std::vector<Capabilities> chosen(each.size());
  std::ranges::transform(each, chosen.begin(), [&](const Options& stream) {
    return with_endpoint_chosen(stream, capabilities, peer);
  });
  const Offer own = make_offer(options, capabilities);
  const Offer agreed = negotiate(own, peer);
  std::vector<Planning> plannings;
  plannings.reserve(each.size());
  for (std::size_t index = 0; index < each.size(); ++index)
    plannings.push_back(
        {each[index], side, chosen[index], own, peer, agreed, plan, plan.streams[index]});

  for (const Planning& planning : plannings) {
    for (const Option* option : all_options()) apply_row(*option, planning);
    for (const Feature& feature : features())
      if (feature.plan != nullptr) feature.plan(planning);
  }
  if (!is_checked) return plan;
  for (const Option* option : all_options())
    refuse_upstream(plannings.front(), option->peer == Peer::ours && option->is_in_effect(options),
                    option->label());
  for (const Planning& planning : plannings)
    for (const Feature& feature : features())
      if (feature.finish != nullptr) feature.finish(planning);
  return plan;
}

std::uint64_t memory_needed(const Plan& plan) {
  constexpr std::uint64_t rule_bytes = 320;
  std::uint64_t bytes = 0;
  for (const StreamPlan& stream : plan.streams) {
    const Workload& workload = stream.workload;
    if (workload.keeps_samples)
      bytes += workload.iterations * workload.threads * sizeof(std::uint64_t);
    if (workload.test.metric == Metric::rule_rate) bytes += workload.iterations * rule_bytes;
    if (!stream.memory.file && !stream.memory.huge_pages) bytes += stream.memory.buffer_bytes;
    if (stream.raw && stream.raw->has_software_rules && stream.role.receives)
      bytes += stream.backlog_bytes() * workload.threads;
    // Each thread after the first has its own context, stack, histograms and series.
    bytes += stream.queue_bytes() + (4 * mebibyte * (workload.threads - 1));
  }
  return bytes;
}

void refuse_beyond_server_limits(const Plan& plan, const ServerLimits& server_limits,
                                 std::uint64_t memory_bytes) {
  const Workload& workload = plan.measured().workload;
  const auto refuse = [](const std::string& asked, const std::string& most, const char* option) {
    throw Error("this test needs " + asked, fmt::format("this server allows {}", most),
                fmt::format("ask for less, or raise its {}", option));
  };
  if (const auto& raw = plan.measured().raw;
      raw && raw->headers.protocol != Protocol::tcp && !raw->has_room_for_tags())
    throw Error("'perftest serve' takes no UDP frames that are too short for a tag",
                "it could not tell them from a program's", "raise --size (-s)");
  // --dualport would take a second port, and --mcg would join a group in the server's name.
  if (workload.dual_port || workload.multicast)
    throw Error("'perftest serve' takes neither --dualport (-O) nor --mcg (-g)", {},
                "run the tool directly on the server");
  if (workload.qps_on_wire() > server_limits.qps)
    refuse(fmt::format("{} queue pairs", workload.qps_on_wire()), std::to_string(server_limits.qps),
           "--max-qps");
  if (workload.threads > server_limits.threads)
    refuse(fmt::format("{} threads", workload.threads), std::to_string(server_limits.threads),
           "--max-threads");
  if (memory_bytes > server_limits.memory_bytes)
    refuse(show_bytes(memory_bytes), show_bytes(server_limits.memory_bytes), "--max-memory");
  if (workload.endless)
    throw Error("'perftest serve' takes no --run_infinitely", {}, "use --duration (-D) instead");
  if (!workload.timing) return;
  if (const double needed =
          in_seconds(workload.timing->duration) * static_cast<double>(workload.rounds());
      needed > in_seconds(server_limits.duration))
    refuse(fmt::format("{:g} s", needed), show_seconds(server_limits.duration), "--max-duration");
}

}  // namespace

Plan make_plan(const Options& given, Side side, const Capabilities& capabilities,
               const std::optional<Offer>& peer) {
  Options options = peer ? merge(given, side, *peer) : given;
  // The peer may still name the transport, so the server's command line is checked with the likely
  // one.
  if (!peer && side == Side::server && !given.loopback && !capabilities.has_connections &&
      !given.transport && !given.multicast_group)
    options.transport = Transport::srd;
  Plan plan = plan_streams(options, side, capabilities, peer, true);
  plan.settings = describe_settings(plan);

  const StreamPlan& stream = plan.measured();
  const std::uint64_t for_streams = memory_needed(plan);
  const std::uint64_t needed = for_streams + capabilities.device_bytes;
  if (given.server_limits) refuse_beyond_server_limits(plan, *given.server_limits, needed);
  const auto needs = fmt::format("the {} needs {} of memory for this test",
                                 name_in(side_names, side), show_bytes(needed));
  const bool is_on_gpu = stream.memory.gpu && stream.memory.gpu->is_device_memory();
  if (needed - (is_on_gpu ? stream.memory.buffer_bytes : 0) > capabilities.memory_bytes)
    throw Error(
        needs, "only " + show_bytes(capabilities.memory_bytes) + " is available",
        options.test.metric == Metric::rule_rate ? "lower --iters" : "lower --size or --qp");
  if (peer && !given.server_limits && needed > most_memory_for_peer) {
    Offer without_options = *peer;
    without_options.shared_options.clear();
    Options own = given;
    if (!capabilities.has_connections) own.transport = stream.workload.transport;
    if (for_streams > memory_needed(plan_streams(own, side, capabilities, without_options, false)))
      throw Error(needs, "a peer may ask for " + show_bytes(most_memory_for_peer) + " at most",
                  "give the same options on both sides");
  }
  return plan;
}

}  // namespace perftest
