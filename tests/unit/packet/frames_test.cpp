#include "unit/frames.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "packet/rx_filter.h"
#include "packet/size_mix.h"

namespace perftest {
namespace {

template <class Number>
Number between(Number lowest, Number highest) {
  return *rc::gen::resize(100, rc::gen::inRange<Number>(lowest, highest + 1));
}

std::string hex(ConstBytes bytes) {
  std::string text;
  for (const unsigned byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

// RFC 1071's check, written apart from the one in the product.
bool sums_to_ones(const Frame& bytes) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at)
    sum += at % 2 == 0 ? bytes[at] * 256U : bytes[at];
  return sum % 0xffff == 0;
}

void assert_well_formed(ConstBytes frame, const Headers& headers) {
  const bool ipv6 = headers.network == Network::ipv6;
  const ConstBytes packet = frame.subspan(headers.vlan ? 18 : 14);
  const ConstBytes segment = packet.subspan(ipv6 ? 40 : 20);
  RC_ASSERT(read16(packet, ipv6 ? 4 : 2) == (ipv6 ? segment : packet).size());
  RC_ASSERT(ipv6 || sums_to_ones({packet.begin(), segment.begin()}));

  Frame summed(packet.begin() + (ipv6 ? 8 : 12), segment.begin());
  summed.insert(summed.end(), {0, packet[ipv6 ? 6 : 9], 0, 0});
  write16(summed, summed.size() - 2, segment.size());
  summed.insert(summed.end(), segment.begin(), segment.end());
  RC_ASSERT(sums_to_ones(summed));
  if (headers.protocol == Protocol::tcp) return;
  RC_ASSERT(read16(segment, 4) == segment.size());
  RC_ASSERT(read16(segment, 6) != 0);
}

RC_GTEST_PROP(Frames, HaveRightLengthsAndChecksumsAfterEveryStamp,
              (bool ipv6, bool tcp, bool vlan)) {
  const std::string options = fmt::format(
      "--flows 999 -s {} {} {} {}",
      *rc::gen::oneOf(rc::gen::just(between(82, 99)), rc::gen::just(between(82, 9600))),
      ipv6 ? "-j 2001:db8::1 -J 2001:db8::2" : "", tcp ? "--tcp" : "", vlan ? "--vlan_pcp 8" : "");
  const RawPlan plan = client_plan(options);
  const RawPlan far = server_plan(options);
  Framer framer(plan.headers, plan.size_bytes, plan.flow_schedule.flows);
  Frame frame(plan.size_bytes - 4);
  framer.fill(frame);
  for (int timestamps = 0; timestamps < 10; ++timestamps) {
    const auto flow = between<std::uint32_t>(0, 998);
    const Tag tag{.sequence = between<std::uint64_t>(0, (std::uint64_t{1} << 48U) - 1),
                  .flows = 999,
                  .after_loss = timestamps % 2 == 0};
    framer.write_headers(frame, flow, tag);
    assert_well_formed(frame, plan.headers);
    const ClassifiedFrame seen = classify(frame, plan.size_bytes, far.expected);
    RC_ASSERT(seen.frame_class == FrameClass::ours && seen.flow == flow);
    RC_ASSERT((seen.tag == (framer.carries_tags() ? std::optional(tag) : std::nullopt)));

    Frame reflected = frame;
    reflect(reflected, Reflection::ports);
    assert_well_formed(reflected, plan.headers);
    RC_ASSERT(classify(reflected, plan.size_bytes, plan.expected).flow == flow);
  }
}

RC_GTEST_PROP(Frames, AreTheSameWrittenInRunsOrSingly, (bool ipv6, bool tcp, bool vlan)) {
  const RawPlan plan = client_plan(fmt::format(
      "--flows {} -s {} {} {} {}", between(1, 9), between(82, 110),
      ipv6 ? "-j 2001:db8::1 -J 2001:db8::2" : "", tcp ? "--tcp" : "", vlan ? "--vlan-id 7" : ""));
  const FlowSchedule schedule{plan.flow_schedule.flows, between(1U, 3U)};
  Framer in_runs(plan.headers, plan.size_bytes, schedule.flows);
  Framer singly = in_runs;
  constexpr std::uint32_t count = 40;
  Tag tag{.sequence = between<std::uint64_t>(0, 0xffff) << 32U | between(0U, 0xffffff00U),
          .flows = static_cast<std::uint16_t>(schedule.flows),
          .burst = static_cast<std::uint16_t>(schedule.burst)};
  if (in_runs.carries_send_times()) tag.send_time_ns = between(0U, 0xfffffffeU);

  Frame slots(std::size_t{count} * plan.size_bytes);
  const auto slot = [&](std::size_t index) {
    return Bytes(slots).subspan(index * plan.size_bytes, in_runs.bytes());
  };
  for (std::size_t index = 0; index < count; ++index) in_runs.fill(slot(index));
  in_runs.run_writer(tag).write({slots.data(), plan.size_bytes, count}, tag.sequence, schedule);

  for (std::size_t index = 0; index < count; ++index, ++tag.sequence) {
    Frame frame(singly.bytes());
    singly.fill(frame);
    singly.write_headers(frame, schedule.flow_of(tag.sequence), tag);
    RC_ASSERT(hex(slot(index)) == hex(frame));
    assert_well_formed(slot(index), plan.headers);
  }
}

TEST(SizeMix, SpreadsEachSizeOverItsPeriod) {
  const SizeMix imix{{{64, 7}, {570, 4}, {1518, 1}}};
  EXPECT_THAT(imix.period(),
              testing::ElementsAre(64, 570, 64, 64, 570, 64, 1518, 570, 64, 64, 570, 64));
  EXPECT_DOUBLE_EQ(imix.mean_bytes(), 4246.0 / 12);
}

TEST(Frames, NeverSayThatThereIsNoUdpChecksum) {
  const RawPlan plan = client_plan("-s 64");
  Framer framer(plan.headers, 64, 1);
  Frame frame = frame_of(plan);
  int all_ones = 0;
  for (std::uint64_t sequence = 0; sequence < 0xffff; ++sequence) {
    framer.write_headers(frame, 0, Tag{.sequence = sequence});
    ASSERT_NE(read16(frame, 40), 0);
    all_ones += read16(frame, 40) == 0xffff ? 1 : 0;
  }
  EXPECT_EQ(all_ones, 1);
}

TEST(Frames, HavePerftestsHeadersAndTheFixedTag) {
  const Frame frame = frame_of(client_plan("-s 64"), 0,
                               Tag{.sequence = 0x010203040506,
                                   .flows = 7,
                                   .burst = 9,
                                   .opening = true,
                                   .wants_reply = true,
                                   .frames_left = 5});
  EXPECT_EQ(hex(ConstBytes(frame).first(40)),
            "0200000000020200000000010800"
            "4500002e000000004011f6bbc0000201c0000202"
            "03e807d0001a");
  EXPECT_EQ(hex(ConstBytes(frame).subspan(42, 14)), "7074039d00070009010203040506");
}

RC_GTEST_PROP(Frames, OfAnyShapeCanBeInspectedAndReflected, (bool ipv6, bool masked)) {
  const std::string options = fmt::format("-s 100 --tcp --vlan_en {} {}",
                                          ipv6 ? "-j ::1 -J ::2" : "", masked ? "-Y 0x1234" : "");
  Frame frame = frame_of(client_plan(options), 0, Tag{});
  for (int changes = between(0, 4); changes > 0; --changes)
    frame[between<std::size_t>(12, 80)] = static_cast<std::uint8_t>(between(0, 255));
  // A copy of its exact size, so that the sanitisers see a read past its end.
  const Frame cut(frame.begin(), frame.begin() + between(14, 80));
  RC_ASSERT(classify(cut, static_cast<std::uint32_t>(cut.size() + 4), server_plan(options).expected)
                .frame_class != FrameClass::ours);
  Frame twice = cut;
  reflect(twice, Reflection::ports);
  reflect(twice, Reflection::ports);
  RC_ASSERT(twice == cut);
}

RC_GTEST_PROP(FlowSchedule, SharesAreWhatIsDealtAndDifferByOneAtMost, ()) {
  const auto frames = between<std::uint64_t>(1, 500);
  const FlowSchedule flow_schedule =
      FlowSchedule{.flows = between(1U, 9U), .burst = between(1U, 12U)}.evened_for(frames);
  std::vector<std::uint64_t> dealt(flow_schedule.flows);
  for (std::uint64_t frame = 0; frame < frames; ++frame) ++dealt[flow_schedule.flow_of(frame)];
  for (std::uint32_t flow = 0; flow < flow_schedule.flows; ++flow)
    RC_ASSERT(flow_schedule.share(flow, 0, frames) == dealt[flow]);
  RC_ASSERT(std::ranges::max(dealt) - std::ranges::min(dealt) <= 1U);
}

}  // namespace

}  // namespace perftest
