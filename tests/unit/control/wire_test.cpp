#include <fmt/format.h>

#include <cmath>
#include <random>

#include "control/byte_order.h"
#include "control/messages.h"
#include "control/upstream_wire.h"
#include "unit/support.h"

namespace perftest {
namespace {

using namespace std::string_literals;

const QpAddress roce{.gid = Gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1},
                     .qp_number = 0x11,
                     .psn = 0x0e64c9,
                     .outstanding_reads = 1,
                     .rkey = 0x1234,
                     .address = 0x7feff6071000};

TEST(PerftestWire, AddressesHavePerftestsBytes) {
  const QpAddress infiniband{.lid = 7,
                             .qp_number = 0x11,
                             .psn = 0x255e8e,
                             .outstanding_reads = 16,
                             .rkey = 0x1234,
                             .address = 0x7f6e04fb0000};
  const std::map<std::string, QpAddress> records{
      {"0007:0010:000011:255e8e:00001234:00007f6e04fb0000:00000000\0"s, infiniband},
      {"0000:0001:000011:0e64c9:00001234:00007feff6071000:"
       "00:00:00:00:00:00:00:00:00:00:ff:ff:c0:00:02:01:00000000:\0"s,
       roce}};
  for (const auto& [record, qp_address] : records) {
    EXPECT_EQ(wire::encode_address(qp_address), record);
    EXPECT_EQ(wire::address_bytes(record.substr(0, wire::address_prefix_bytes)), record.size());
    EXPECT_EQ(wire::decode_address(record), qp_address);
  }
}

TEST(PerftestWire, OverRdmaCmTheGidMovesIn629) {
  for (const std::size_t bytes : {wire::short_record_bytes, wire::record_bytes}) {
    const std::string record = wire::encode_record(roce, 1, bytes);
    ASSERT_EQ(record.size(), bytes);
    EXPECT_EQ(from_big_endian<std::uint32_t>(record.substr(8, 4)), roce.qp_number);
    EXPECT_EQ(from_big_endian<std::uint64_t>(record.substr(24, 8)), roce.address);
    EXPECT_EQ(record.substr((bytes == 56 ? 32 : 40) + 10, 6), "\xff\xff\xc0\0\2\1"s);
    EXPECT_EQ(wire::decode_record(record), roce);
  }
}

TEST(PerftestWire, ADamagedAddressIsRefused) {
  for (std::size_t index = 0; index < 98; ++index) {
    std::string record = wire::encode_address(roce);
    record[index] = '-';
    EXPECT_THAT(refusal([&] { return wire::decode_address(record); }), HasSubstr("no queue pair's"))
        << index;
  }
}

std::string hexadecimal(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

TEST(PerftestWire, TheBlockIsThatOfACaptureOf629) {
  const std::string block = wire::encode_block(plan_of("ib_send_lat"));
  ASSERT_EQ(block.size(), 320U);
  EXPECT_EQ(hexadecimal(block.substr(0, 80)),
            "00000000000000000000000000000000"
            "00000000000000000000000100000000"
            "000000000000000200000000000003e8"
            "00000000000000010000000500000000"
            "00000000000000000000000000000000");
}

TEST(PerftestWire, TheBlockCarriesEveryField) {
  const std::string block = wire::encode_block(
      plan_of("ib_atomic_bw -D 7 -q 3 --report_gbits", {.max_outstanding_reads = 16}));
  EXPECT_EQ(hexadecimal(block.substr(0, 64)),
            "00000000000000000000000500000001"
            "00000001000000010000000000000000"
            "00000000000000080000000000000000"
            "00000000000000030000000700000000");
  int reads = 0;
  block.copy(reinterpret_cast<char*>(&reads), sizeof(reads), 224);
  EXPECT_EQ(reads, 16);
}

TEST(PerftestWire, BlocksThatDifferNameTheOption) {
  const auto compared = [](const std::string& own, const std::string& theirs) {
    return refusal([&] {
      wire::compare_blocks(wire::encode_block(plan_of(own)), wire::encode_block(plan_of(theirs)));
    });
  };
  EXPECT_THAT(compared("ib_send_bw", "ib_send_bw -n 50"),
              HasSubstr("--iters (-n): 1000 here and 50"));
  EXPECT_THAT(compared("ib_send_bw -c UC", "ib_send_bw"), HasSubstr("--connection"));
  EXPECT_THAT(compared("ib_send_bw --no_enhanced_reorder", "ib_send_bw"), HasSubstr("reorder"));
  EXPECT_EQ(compared("ib_send_bw -t 4", "ib_send_bw"), "(accepted)");
}

TEST(PerftestWire, AServerAnswersInTheClientsUnitAndLength) {
  const std::string theirs =
      wire::encode_block(plan_of("ib_send_bw --report_gbits")).substr(0, 312);
  EXPECT_EQ(wire::echo_preferences(wire::encode_block(plan_of("ib_send_bw")), theirs), theirs);
}

TEST(PerftestWire, AReportReadsTheSameInEitherUnit) {
  const MeasuredSpan span{.messages = 5000, .seconds = 2, .peak_per_second = 3000};
  for (const bool gigabits : {false, true}) {
    const auto report =
        wire::encode_report({.size_bytes = 65536, .sent = Count{.span = span}}, gigabits);
    EXPECT_DOUBLE_EQ(std::bit_cast<double>(from_big_endian<std::uint64_t>(report[3])),
                     gigabits ? 1.31072 : 156.25);
    const MeasuredSpan read = wire::decode_report(report).sent.value().span.value();
    EXPECT_DOUBLE_EQ(read.per_second(), 2500);
    EXPECT_DOUBLE_EQ(read.peak_per_second, 3000);
  }
}

TEST(PerftestWire, AReportThatIsNoNumberIsRefused) {
  auto report = wire::encode_report(
      {.size_bytes = 8, .sent = Count{.span = MeasuredSpan{.messages = 5, .seconds = 1}}}, false);
  report[4] = big_endian(std::bit_cast<std::uint64_t>(std::nan("")));
  EXPECT_THAT(refusal([&] { return wire::decode_report(report); }), HasSubstr("cannot be right"));
}

TEST(PerftestWire, OneSizeTakesFiveAddressesButFourInWriteLatency) {
  for (const std::string verb : {"send", "write", "read", "atomic"}) {
    for (const std::string metric : {"lat", "bw"}) {
      const auto tool = fmt::format("ib_{}_{}", verb, metric);
      const wire::Script script = wire::script_for(stream_of(tool).workload);
      std::string all = fmt::format("{}{}{}{}{}", script.before_connecting, script.after_connecting,
                                    script.before_round, script.after_last_round, script.at_close);
      std::erase(all, 'R');
      EXPECT_EQ(all.size(), tool == "ib_write_lat" ? 4U : 5U) << tool;
    }
  }
}

std::string framed(const std::string& text) {
  return big_endian(static_cast<std::uint32_t>(text.size())) + text;
}

std::string refusal_of_bytes(std::string bytes) {
  return refusal([&] { return message::take(bytes); });
}

template <class Message>
Message read_as(const std::string& text) {
  std::string bytes = framed(text);
  return std::get<Message>(message::take(bytes).value());
}

TEST(Messages, AnotherVersionIsRefusedInOneLineThatNamesBoth) {
  EXPECT_THAT(refusal([] { return read_as<message::Hello>(R"({"type":"hello","version":1})"); }),
              HasSubstr("versions 1 and 2 of the control protocol"));
  EXPECT_THAT(refusal([] { return read_as<message::Hello>(R"({"type":"hello","version":3})"); }),
              HasSubstr("versions 2 and 3 of the control protocol"));
}

TEST(Messages, CarryABackEndsOwnAddress) {
  const QpAddress address{.opaque = {0, 7, 255}};
  std::string bytes = message::frame(message::QpAddresses{{address}});
  EXPECT_THAT(std::get<message::QpAddresses>(message::take(bytes).value()).each,
              ElementsAre(address));
}

TEST(Messages, TellAZeroFromAnUnknown) {
  const SideCounts counts{.pings_lost = 0,
                          .strays = Strays{.foreign = 1, .unsent = 0},
                          .flows = {{.messages = 5, .lost = 0}, {.stopped_at = 1.5}},
                          .threads = {{.changes_seen = 0}, {}}};
  std::string bytes = message::frame(message::Results{counts});
  const SideCounts read = std::get<message::Results>(message::take(bytes).value()).side_counts;
  EXPECT_EQ(read.pings_lost, 0U);
  EXPECT_EQ(read.dropped_by_receiver, std::nullopt);
  EXPECT_EQ(read.strays.value().unsent, 0U);
  EXPECT_EQ(read.strays.value().unmatched, std::nullopt);
  EXPECT_EQ(read.flows.at(0).lost, 0U);
  EXPECT_EQ(read.flows.at(1).lost, std::nullopt);
  EXPECT_EQ(read.flows.at(1).stopped_at, 1.5);
  EXPECT_EQ(read.threads.at(0).changes_seen, 0U);
  EXPECT_EQ(read.threads.at(1).changes_seen, std::nullopt);
}

TEST(Messages, Version2IsRead) {
  const Offer offer = read_as<message::Hello>(R"({"type":"hello","version":2,"tool":"ib_write_bw",
      "options":{"size":"8"},"mtu_bytes":1024,"max_message_bytes":8192,"outstanding_reads":1,"dc_outstanding_reads":1,"page_bytes":4096,
      "cache_line_bytes":64,"machine":{"host":"a"},"from_a_later_release":[1]})")
                          .info.offer;
  EXPECT_EQ(offer.shared_options.at("size"), "8");
  EXPECT_EQ(offer.mtu_bytes, 1024U);

  EXPECT_THAT(read_as<message::QpAddresses>(R"({"type":"addresses","addresses":[{"lid":0,"qpn":17,
      "psn":943305,"reads":1,"rkey":4660,"address":140668601569280,
      "gid":[0,0,0,0,0,0,0,0,0,0,255,255,192,0,2,1]}]})")
                  .each,
              ElementsAre(roce));

  const SideCounts side_counts =
      read_as<message::Results>(R"({"type":"results","size_bytes":8,"partial":false,
      "sent":{"total":9,"span":{"messages":8,"opened_at":0,"seconds":2,"peak_per_second":5}},
      "received":{"total":7},"pings_lost":2})")
          .side_counts;
  EXPECT_EQ(side_counts.sent.value().span.value().per_second(), 4);
  EXPECT_EQ(side_counts.received.value().total, 7U);
  EXPECT_EQ(side_counts.pings_lost, 2U);
}

TEST(Messages, ArriveWholeHoweverTheBytesAreCut) {
  const std::string stream =
      message::frame(message::QpAddresses{{roce}}) + message::frame(message::Done{{7}});
  std::string unread;
  std::vector<message::Any> taken;
  for (const char byte : stream) {
    unread += byte;
    if (auto message = message::take(unread)) taken.push_back(*message);
  }
  ASSERT_EQ(taken.size(), 2U);
  EXPECT_THAT(std::get<message::QpAddresses>(taken[0]).each, ElementsAre(roce));
  EXPECT_THAT(std::get<message::Done>(taken[1]).by_thread, ElementsAre(7U));
}

TEST(Messages, TheMostQueuePairsFitOne) {
  QpAddress widest{.lid = 65535,
                   .gid = Gid{},
                   .qp_number = 0xffffff,
                   .psn = 0xffffff,
                   .outstanding_reads = 255,
                   .rkey = ~0U,
                   .address = ~0ULL};
  widest.gid.value().fill(255);
  EXPECT_LT(message::frame(message::QpAddresses{std::vector(16384, widest)}).size(),
            message::most_bytes);
}

TEST(Messages, WhatIsPastALimitIsRefused) {
  EXPECT_THAT(refusal_of_bytes("\x7f\xff\xff\xff"), HasSubstr("limit is 16777216"));
  EXPECT_THAT(refusal_of_bytes(framed(std::string(100'000, '['))), HasSubstr("nested"));
  EXPECT_EQ(refusal_of_bytes(framed(R"({"type":"later","text":"\"[[[[[[[[[[["})")), "(accepted)");
  for (
      const char* text :
      {"", "[]", "{}", R"({"type":1})", R"({"type":"done"})", R"({"type":"done","sent":[-1]})",
       R"({"type":"done","sent":[1.5]})", R"({"type":"done","sent":[]})",
       R"({"type":"credit","credits":[1]})", R"({"type":"close","conditions":{"counters":[1]}})",
       R"({"type":"done","sent":{"a":1}})",
       R"({"type":"results","size_bytes":8,"partial":false,"stopped_at":-1})",
       R"({"type":"results","size_bytes":8,"partial":false,"sent":{"total":1,"last_arrival":{"arrived":1,"sent":2,"seconds":0}}})",
       R"({"type":"ready","size_bytes":4294967296})"})
    EXPECT_THAT(refusal_of_bytes(framed(text)), HasSubstr("cannot be right")) << text;
}

TEST(Messages, ThePeersWordsCannotSteerATerminal) {
  EXPECT_EQ(read_as<message::Abort>(R"({"type":"abort","what":"a\u001b[2J\nb","fix":""})").what,
            "a?[2J?b");
}

TEST(Messages, DamageGivesAnErrorOrAMessageAndNothingElse) {
  const std::string whole = message::frame(message::Hello{
      {.offer = make_offer(options_of("ib_write_bw -s 8"), {}), .machine = {{"a", "b"}}}});
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-random-generator-seed): repeatable on purpose
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    bytes[4 + (random() % (bytes.size() - 4))] = static_cast<char>(random());
    if (refusal_of_bytes(bytes) != "(accepted)") ++refused;
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace perftest
