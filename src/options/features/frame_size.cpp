#include <utility>

#include "options/features/features.h"
#include "packet/tag.h"

namespace perftest {

namespace {

// A VLAN tag does not count against an interface's MTU.
std::uint32_t largest_on_link(const Capabilities& capabilities, std::uint32_t tags) {
  if (!capabilities.link_mtu_bytes) return largest_frame_bytes;
  return std::min(largest_frame_bytes, *capabilities.link_mtu_bytes + ethernet_header_bytes +
                                           (tags * vlan_bytes) + fcs_bytes);
}

std::uint32_t least_frame_bytes(const Options& options, const RawPlan& raw) {
  const bool needs_tag =
      options.verifies() || options.loads || options.timestamps == TimestampSource::adapter;
  const std::uint32_t pattern_bytes = options.verifies() ? 1 : 0;
  // A switch that removes a VLAN tag pads a frame that becomes too short, which would spoil a
  // pattern.
  const std::uint32_t unpadded =
      smallest_frame_bytes + (options.verifies() && raw.headers.vlan ? vlan_bytes : 0);
  return std::max(unpadded, raw.headers.payload_at() + fcs_bytes +
                                (needs_tag ? Tag::bytes + pattern_bytes : 0));
}

// A frame must hold its headers, and fit on the link.
void check_fit(const Options& options, Side side, const Capabilities& capabilities,
               const RawPlan& raw, std::vector<std::string>& changes) {
  const std::uint32_t size = raw.size_bytes;
  const std::uint32_t on_link = largest_on_link(capabilities, raw.headers.vlan ? 1 : 0);
  const std::uint32_t for_headers = raw.headers.payload_at() + fcs_bytes;
  if (size < for_headers && side == Side::server && options.goes_one_way())
    changes.push_back(
        fmt::format("--size {} is too small for these headers, which take {}: only upstream "
                    "perftest sends such frames",
                    size, for_headers));
  else if (size < for_headers)
    throw Error(fmt::format("a frame of {} bytes is too small", size),
                fmt::format("these headers and the FCS take {}", for_headers),
                fmt::format("give a --size (-s) of at least {}", for_headers));
  if (size > on_link)
    throw Error(fmt::format("--size (-s) of {} is too large", size),
                on_link == largest_frame_bytes
                    ? fmt::format("a frame has at most {} bytes", on_link)
                    : fmt::format("{} has an MTU of {}, which allows frames of {} bytes",
                                  capabilities.device, *capabilities.link_mtu_bytes, on_link));
}

void plan_sizes(const Options& options, Side side, const Capabilities& capabilities, RawPlan& raw,
                std::vector<std::string>& changes) {
  const std::uint32_t on_link = largest_on_link(capabilities, raw.headers.vlan ? 1 : 0);
  const std::uint32_t least = least_frame_bytes(options, raw);
  const auto& mtu = options.mtu_bytes;
  if (mtu > on_link)
    changes.push_back(fmt::format("--mtu {} becomes {}, the port's", *mtu, on_link));

  const std::uint32_t usual =
      options.test.is_latency() ? least : std::min(on_link, mtu.value_or(standard_frame_bytes));
  std::uint32_t size = options.sizes ? options.sizes->back() : options.size_bytes.value_or(usual);
  const std::uint32_t smallest =
      options.sizes ? options.sizes->front() : std::max(size, smallest_frame_bytes);
  if (smallest < least && (options.sizes || options.verifies()))
    throw Error(fmt::format("a frame of {} bytes is too small", smallest),
                fmt::format("with these options a frame has at least {}", least));
  if (options.sizes && mtu && size > *mtu)
    throw Error(fmt::format("--sizes of {} is too large", size),
                fmt::format("--mtu (-m) is {}", *mtu));
  if (size < smallest_frame_bytes || (mtu && size > *mtu)) {
    const std::uint32_t given =
        std::exchange(size, size < smallest_frame_bytes ? smallest_frame_bytes : *mtu);
    if (options.size_bytes)
      changes.push_back(fmt::format("--size {} becomes {}, {}", given, size,
                                    given < size ? "the smallest frame" : "the --mtu"));
  }
  raw.size_bytes = size;
  check_fit(options, side, capabilities, raw, changes);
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
      .smallest_size = raw.size_bytes,
      .largest_size = raw.size_bytes,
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
      capabilities.is_af_packet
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
  plan_sizes(options, side, capabilities, *stream.raw, plan.changes);
  plan_receiving(options, side, capabilities, *stream.raw);
  if (capabilities.hears_itself) refuse_own_echo(options, *stream.raw);
  stream.path.mtu_bytes = stream.raw->mtu_bytes;
}

}  // namespace

// clang-format off
Feature frame_size_feature() {
  return {.title = "Frame size", .check = check_frame_size, .plan = plan_frame_size};
}
// clang-format on

}  // namespace perftest
