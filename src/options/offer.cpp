#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "options/endpoint_choice.h"
#include "options/make_plan.h"
#include "options/option_table.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {

namespace {

using OptionTexts = std::map<std::string, std::string>;

OptionTexts shared_options(const Options& options) {
  OptionTexts given;
  for (const Option* option : all_options()) {
    if (option->scope_in(options.test) == Scope::local) continue;
    if (auto value = option->show(options)) given.emplace(option->name, std::move(*value));
  }
  // An option that another one overrides is not offered to the peer.
  if (options.duration) given.erase("iters");
  // Each device has a thread, which the peer must match.
  if (options.device_count() > 1) given.emplace("threads", std::to_string(options.device_count()));
  if (options.needs_write_immediate()) given.emplace("write_with_imm", "");
  if (options.endless)
    given.erase("all");
  else if (options.all_sizes)
    given.erase("size");
  return given;
}

// Both sides print the same message.
[[noreturn]] void disagree(Side side, std::string ours, std::string theirs, const char* fix) {
  if (side == Side::server) std::swap(ours, theirs);
  throw Error(
      "the two sides disagree",
      fmt::format("the client has {} and the server {}", printable(ours), printable(theirs)), fix);
}

std::string spelled(const OptionTexts::value_type& option) {
  return "--" + option.first + (option.second.empty() ? "" : " " + option.second);
}

void refuse_other_provider(const Options& options, Side side, const Offer& peer) {
  if (options.uses_fabric && peer.kind == PeerKind::perftest)
    throw Error("libfabric needs perftest-ng on both sides", "the peer is upstream perftest");
  const std::string own =
      options.uses_fabric ? FabricName::in(split(*options.device, ',').front())->provider : "";
  const auto described = [](const std::string& provider) {
    return provider.empty() ? "a verbs device" : "libfabric's provider " + provider;
  };
  if (own != peer.provider)
    disagree(side, described(own), described(peer.provider),
             "name the same provider with --ib-dev (-d) on both sides");
}

bool rivals(std::string_view a, std::string_view b) {
  return (a == "iters" && b == "duration") || ((a == "size" || a == "sizes") && b == "all") ||
         (a == "size" && b == "sizes");
}

}  // namespace

Offer make_offer(const Options& options, const Capabilities& capabilities) {
  const auto reads_within = [&](std::uint32_t limit) {
    const std::int32_t given = options.outstanding_reads.value_or(0);
    if (!options.test.fetches()) return 1U;
    return given > 0 ? std::min(limit, static_cast<std::uint32_t>(given)) : limit;
  };
  Offer offer{.tool = options.test.tool(),
              .shared_options = shared_options(options),
              .mtu_bytes = capabilities.default_mtu_bytes,
              .max_message_bytes = capabilities.max_message_bytes,
              .outstanding_reads = reads_within(capabilities.max_outstanding_reads),
              .dc_outstanding_reads = reads_within(capabilities.max_dc_outstanding_reads.value_or(
                  capabilities.max_outstanding_reads)),
              .post_list = options.post_list.value_or(1),
              .page_bytes = capabilities.page_bytes,
              .cache_line_bytes = capabilities.cache_line_bytes,
              .reorders = capabilities.reorder_depths.rc > 0 && !options.no_enhanced_reorder &&
                          !options.uses_post_send};
  if (const std::uint32_t mtu = options.mtu_bytes.value_or(0); mtu != 0 && !options.test.raw) {
    offer.mtu_bytes = capabilities.active_mtu_bytes;
    if (is_path_mtu(mtu)) offer.mtu_bytes = std::min(offer.mtu_bytes, mtu);
  }
  offer.judges_loss =
      std::ranges::count(options.requirements, Measure::lost, &Requirement::measure) > 0;
  offer.is_paced = options.rate_limit.has_value();
  // A null region discards what is written to it.
  offer.confirms_writes = !options.null_mr;
  offer.asks_for_probe = options.server_limits || options.finds_frame_path();
  offer.link_mtu_bytes = capabilities.link_mtu_bytes;
  offer.boot_id = capabilities.boot_id;
  offer.cpus = capabilities.traffic_cpus;
  offer.has_gpu = options.uses_gpu();
  offer.link_bits_per_second = capabilities.link_bits_per_second;
  offer.has_route_gid = capabilities.has_route_gid;
  offer.provider = capabilities.provider;
  offer.endpoints = offer_endpoints(options, capabilities);
  // With -R, rdma_cm chooses the GID itself.
  if (!options.cm_queues)
    for (const GidChoice& choice : capabilities.gid_choices) offer.gid_kinds.push_back(choice.kind);
  return offer;
}

Options merge(Options options, Side side, const Offer& peer) {
  if (peer.tool != options.test.tool())
    disagree(side, options.test.tool(), peer.tool, "run the same tool on both sides");

  refuse_other_provider(options, side, peer);
  if (peer.kind == PeerKind::perftest && options.needs_write_immediate() &&
      !options.write_immediate)
    throw Error("ib_write_lat on GPU memory needs perftest-ng on both sides",
                "upstream perftest has the CPU watch the buffer",
                "or give both sides --write_with_imm");

  const OptionTexts ours = shared_options(options);
  for (const Option* option : all_options()) {
    const std::string name(option->name);
    const auto has = [&](const OptionTexts& given) {
      return (given.contains(name) ? "" : "no ") + option->label();
    };
    if (option->scope_in(options.test) == Scope::matched && peer.kind == PeerKind::perftest_ng &&
        has(ours) != has(peer.shared_options))
      disagree(side, has(ours), has(peer.shared_options), "give it on both sides");
  }
  for (const auto& theirs : peer.shared_options) {
    const Option* option = find_option(theirs.first);
    if (option == nullptr || option->scope_in(options.test) == Scope::local)
      throw Error(
          fmt::format("the {} cannot do {}", name_in(side_names, side), printable(spelled(theirs))),
          {}, "run the same version on both sides");
    for (const auto& own : ours) {
      if ((own.first == theirs.first && own.second != theirs.second) ||
          rivals(own.first, theirs.first) || rivals(theirs.first, own.first))
        disagree(side, spelled(own), spelled(theirs), "give it on one side only");
    }
    option->store(options, theirs.second);
  }
  return options;
}

std::optional<GidChoice> agree_on_gid(const Capabilities& capabilities, Side side, const Offer& own,
                                      const Offer& peer) {
  if (own.gid_kinds.empty() || peer.gid_kinds.empty()) return std::nullopt;
  const auto& clients = (side == Side::client ? own : peer).gid_kinds;
  const auto& servers = (side == Side::client ? peer : own).gid_kinds;
  const auto common = std::ranges::find_first_of(clients, servers);
  if (common == clients.end())
    disagree(side, "GIDs of " + join(own.gid_kinds, " or "),
             "GIDs of " + join(peer.gid_kinds, " or "),
             "leave -x off one side, or give both interfaces an address of one family");
  GidChoice choice = *std::ranges::find(capabilities.gid_choices, *common, &GidChoice::kind);
  if (peer.has_route_gid) choice.index = choice.index_on_route.value_or(choice.index);
  return choice;
}

}  // namespace perftest
