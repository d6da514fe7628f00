#include <map>
#include <utility>

#include "options/features/features.h"
#include "packet/tag.h"

namespace perftest {

namespace {

// Each of the two links must take the frames. A VLAN tag does not count against an MTU.
std::uint32_t largest_on_link(const Capabilities& capabilities, std::uint32_t tags) {
  if (!capabilities.link_mtu_bytes) return largest_frame_bytes;
  return std::min(largest_frame_bytes, *capabilities.link_mtu_bytes + ethernet_header_bytes +
                                           (tags * vlan_bytes) + fcs_bytes);
}

// Returns the capabilities with the lowest MTU of either side's device and interface.
Capabilities with_lowest_mtu(const Planning& planning) {
  Capabilities capabilities = planning.capabilities;
  const auto& path = planning.options.frame_path;
  if (!path || !planning.peer) return capabilities;
  const std::uint32_t own =
      std::min(path->own.mtu_bytes, capabilities.link_mtu_bytes.value_or(UINT32_MAX));
  const std::uint32_t theirs =
      std::min(path->peer.mtu_bytes, planning.peer->link_mtu_bytes.value_or(UINT32_MAX));
  capabilities.link_mtu_bytes = std::min(own, theirs);
  if (theirs < own) capabilities.device = "the peer's interface";
  return capabilities;
}

// How many bytes longer than this side's the peer's Ethernet header is. A router may join a VLAN to
// an untagged link.
std::int32_t peers_extra_bytes(const Options& options) {
  const auto& path = options.frame_path;
  if (!path || options.has_vlan_option()) return 0;
  return ((path->peer.vlan_id ? 1 : 0) - (path->own.vlan_id ? 1 : 0)) * std::int32_t{vlan_bytes};
}

// Both sides send frames of one size, so it must suit the headers of both.
std::uint32_t tags_at_both_ends(const Options& options, const RawPlan& raw) {
  return raw.headers.vlan && peers_extra_bytes(options) == 0 ? 1 : 0;
}

std::uint32_t least_frame_bytes(const Options& options, const RawPlan& raw, bool wants_tag) {
  const bool needs_tag = wants_tag || options.verifies() || options.loads || options.size_mix ||
                         options.timestamps == TimestampSource::adapter;
  const std::uint32_t pattern_bytes = options.verifies() ? 1 : 0;
  const std::uint32_t peers_tag = peers_extra_bytes(options) > 0 ? vlan_bytes : 0;
  // A switch that removes a VLAN tag pads a frame that becomes too short, which would spoil a
  // pattern.
  const bool has_vlan = raw.headers.vlan || peers_tag > 0;
  const std::uint32_t unpadded =
      smallest_frame_bytes + (options.verifies() && has_vlan ? vlan_bytes : 0);
  return std::max(unpadded, raw.headers.payload_at() + peers_tag + fcs_bytes +
                                (needs_tag ? Tag::bytes + pattern_bytes : 0));
}

std::string size_option(const Options& options, bool is_background) {
  if (is_background) return "--background";
  return options.size_mix ? "--size-mix" : "--size (-s)";
}

Value size_mix() {
  const auto read = [](std::string_view input) {
    constexpr std::size_t most_sizes = 16;
    std::map<std::uint32_t, std::uint32_t> weights;
    for (const std::string& part :
         split(lower_case(input) == "imix" ? "64:7,570:4,1518:1" : input, ',')) {
      const std::vector<std::string> words = split(part, ':');
      if (words.size() != 2)
        throw Error("not imix, or sizes with their weights, such as 64:3,1518:1");
      const auto size = static_cast<std::uint32_t>(
          read_integer(words[0], {smallest_frame_bytes, largest_frame_bytes}, Quantity::bytes));
      const auto weight =
          static_cast<std::uint32_t>(read_integer(words[1], {1, 1000}, Quantity::count));
      if (!weights.emplace(size, weight).second) throw Error(fmt::format("it has {} twice", size));
    }
    if (weights.size() > most_sizes)
      throw Error(fmt::format("it has more than {} sizes", most_sizes));
    SizeMix mix;
    for (const auto& [size, weight] : weights) mix.parts.push_back({size, weight});
    return std::optional(mix);
  };
  return parsed(&Options::size_mix, "imix|size:weight,...", "", read,
                [](const SizeMix& mix) { return show(mix); });
}

// A frame must hold its headers, and fit on the link.
void check_fit(const Options& options, Side side, const Capabilities& capabilities,
               const RawPlan& raw, const std::string& option, std::vector<std::string>& changes) {
  const std::uint32_t size = raw.size_bytes;
  const std::uint32_t on_link = largest_on_link(capabilities, tags_at_both_ends(options, raw));
  const std::uint32_t for_headers = raw.headers.payload_at() + fcs_bytes;
  if (size < for_headers && side == Side::server && options.goes_one_way() && options.role)
    changes.push_back(
        fmt::format("--size {} is too small for these headers, which take {}: only upstream "
                    "perftest sends such frames",
                    size, for_headers));
  else if (size < for_headers)
    throw Error(fmt::format("a frame of {} bytes is too small", size),
                fmt::format("these headers and the FCS take {}", for_headers),
                fmt::format("give a {} of at least {}", option, for_headers));
  if (size > on_link)
    throw Error(fmt::format("{} of {} is too large", option, size),
                on_link == largest_frame_bytes
                    ? fmt::format("a frame has at most {} bytes", on_link)
                    : fmt::format("{} has an MTU of {}, which allows frames of {} bytes",
                                  capabilities.device, *capabilities.link_mtu_bytes, on_link));
}

void plan_sizes(const Planning& planning) {
  const Options& options = planning.options;
  const Capabilities capabilities = with_lowest_mtu(planning);
  RawPlan& raw = *planning.stream.raw;
  std::vector<std::string>& changes = planning.plan.changes;
  const std::uint32_t on_link = largest_on_link(capabilities, tags_at_both_ends(options, raw));
  const std::uint32_t least = least_frame_bytes(options, raw, false);
  const auto& mtu = options.mtu_bytes;
  if (mtu > on_link)
    changes.push_back(fmt::format("--mtu {} becomes {}, the port's", *mtu, on_link));

  // Facing only our own peer, the default has room for the tag that tells most.
  const std::uint32_t usual = options.test.is_latency()
                                  ? least_frame_bytes(options, raw, options.finds_frame_path())
                                  : std::min(on_link, mtu.value_or(standard_frame_bytes));
  const auto list = options.size_mix ? options.size_mix->sizes() : options.sizes;
  std::uint32_t size = list ? list->back() : options.size_bytes.value_or(usual);
  const std::uint32_t smallest = list ? list->front() : std::max(size, smallest_frame_bytes);
  if (smallest < least && (list || options.verifies()))
    throw Error(
        fmt::format("a frame of {} bytes is too small", smallest),
        fmt::format("with these options a frame has at least {}", least),
        options.size_mix ? fmt::format("give a --size-mix such as {}:7,570:4,1518:1", least) : "");
  if (list && mtu && size > *mtu)
    throw Error(
        fmt::format("{} of {} is too large", options.sizes ? "--sizes" : "--size-mix", size),
        fmt::format("--mtu (-m) is {}", *mtu));
  if (size < smallest_frame_bytes || (mtu && size > *mtu)) {
    const std::uint32_t given =
        std::exchange(size, size < smallest_frame_bytes ? smallest_frame_bytes : *mtu);
    if (options.size_bytes)
      changes.push_back(fmt::format("--size {} becomes {}, {}", given, size,
                                    given < size ? "the smallest frame" : "the --mtu"));
  }
  raw.size_bytes = size;
  raw.smallest_size_bytes = std::min(smallest, size);
  raw.size_mix = options.size_mix;
  check_fit(options, planning.side, capabilities, raw,
            size_option(options, !planning.is_measured()), changes);
  const std::uint32_t known =
      capabilities.link_mtu_bytes ? on_link : std::max(size, standard_frame_bytes);
  raw.mtu_bytes = std::min(on_link, mtu.value_or(known));
}

void plan_receiving(const Options& options, Side side, const Capabilities& capabilities,
                    RawPlan& raw) {
  const bool converses = options.test.is_latency() || options.bidirectional;
  RxFilter& expected = raw.expected;
  expected = {
      .own = raw.headers,
      .flows = raw.flow_schedule.flows,
      .test_ports = {raw.headers.source.port, options.port_count()},
      .smallest_size = raw.size_mix ? raw.smallest_size_bytes : raw.size_bytes,
      .largest_size = raw.size_bytes,
      .retagging_bytes = -peers_extra_bytes(options),
      .same_kind_only = !raw.forwards && (options.test.is_ping_pong() || side == Side::client),
      .anybodys = (raw.promiscuous || raw.sniffer) && !converses};
  // perftest's default is 64 bytes even where that cuts the headers short.
  if (options.test.is_latency() && !options.size_bytes)
    expected.smallest_size = smallest_frame_bytes;
  if (raw.forwards) {
    expected.smallest_size = ethernet_header_bytes + fcs_bytes;
    expected.largest_size = raw.mtu_bytes;
  }

  raw.scatters_fcs = capabilities.scatters_fcs && !options.no_fcs;
  // On an adapter, one frame that overflows its receive would fail the queue pair.
  constexpr std::uint32_t for_any_headers = 128;
  raw.room_bytes =
      capabilities.is_interface
          ? std::max(expected.largest_size, for_any_headers) + vlan_bytes
          : capabilities.link_mtu_bytes.value_or(largest_frame_bytes) + for_any_headers;
}

// A frame sent on lo also arrives on it, and only the headers tell which side sent it.
void refuse_own_echo(const Options& options, const RawPlan& raw) {
  if (!options.test.moves_frames() || options.goes_one_way()) return;
  const L4Address& own = raw.headers.source;
  const L4Address& peer = raw.headers.destination;
  const bool alike =
      own.mac == peer.mac &&
      (!raw.headers.shows_network() || (own.address == peer.address && own.port == peer.port));
  refuse_if(alike || raw.promiscuous || raw.sniffer,
            "on a loopback interface this side would receive its own frames",
            "give the two sides different MACs, and neither --promiscuous nor --sniffer");
}

void check_frame_size(const Options& options) {
  if (const auto& mtu = options.mtu_bytes;
      options.test.raw && mtu && (*mtu < smallest_frame_bytes || *mtu > largest_frame_bytes))
    throw Error(
        fmt::format("--mtu (-m) cannot be {}", *mtu),
        fmt::format("a frame has {} to {} bytes", smallest_frame_bytes, largest_frame_bytes));
}

void plan_frame_size(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  if (!stream.raw) return;
  plan_sizes(planning);
  plan_receiving(options, side, capabilities, *stream.raw);
  stream.raw->expected.test_ports = plan.measured().raw->expected.test_ports;
  if (capabilities.hears_itself && (options.frame_path || !options.finds_frame_path()))
    refuse_own_echo(options, *stream.raw);
  stream.path.mtu_bytes = stream.raw->mtu_bytes;
}

}  // namespace

// clang-format off
Feature frame_size_feature() {
  return {.title = "Frame size", .options = {
    {.name = "size-mix", .value = size_mix(), .tools = tools::raw_bandwidth, .scope = Scope::shared,
     .excludes = {{"size", "each says what sizes to send"}, {"sizes", "each says what sizes to send"},
                  {"mac_fwd", "a forwarder sends the sizes that it gets"}},
     .help = "Send several sizes in fixed proportions, such as 64:3,1518:1. imix is 64, 570 and 1518 bytes at 7:4:1"},
  }, .check = check_frame_size, .plan = plan_frame_size};
}
// clang-format on

}  // namespace perftest
