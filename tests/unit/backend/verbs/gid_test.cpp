#include "backend/verbs/setup/gids.h"
#include "packet/address.h"
#include "unit/support.h"

namespace perftest {
namespace {

GidEntry gid_at(std::uint8_t index, const char* address, ibv_gid_type type,
                const char* interface = "eth0") {
  return {.index = index,
          .gid = parse_mapped_ip(address).value(),
          .type = type,
          .interface = interface};
}

// Each is better than all before it.
std::vector<GidEntry> rising_gids() {
  return {gid_at(0, "fe80::", IBV_GID_TYPE_ROCE_V1),
          gid_at(1, "fe80::", IBV_GID_TYPE_ROCE_V2),
          gid_at(2, "2001:db8::", IBV_GID_TYPE_ROCE_V1),
          gid_at(3, "169.254.0.1", IBV_GID_TYPE_ROCE_V2, "eth0.7"),
          gid_at(4, "192.0.2.1", IBV_GID_TYPE_ROCE_V1),
          gid_at(5, "192.0.2.1", IBV_GID_TYPE_ROCE_V2)};
}

unsigned best_index(const GidSelector& selector,
                    const std::vector<GidEntry>& table = rising_gids()) {
  return rank_gids(table, selector, "the port").front().index;
}

TEST(Gid, IsChosenByFamilyThenScopeThenVersionThenIndex) {
  std::vector<GidEntry> table;
  for (const GidEntry& entry : rising_gids()) {
    table.push_back(entry);
    EXPECT_EQ(best_index({}, table), entry.index);
  }
  table.push_back(gid_at(6, "192.0.2.1", IBV_GID_TYPE_ROCE_V2));
  EXPECT_EQ(best_index({}, table), 5U);
}

TEST(Gid, IsFoundByAddressInterfaceOrKind) {
  EXPECT_EQ(best_index({.name = "192.0.2.1"}), 5U);
  EXPECT_EQ(best_index({.name = "fe80::"}), 1U);
  EXPECT_EQ(best_index({.name = "eth0.7"}), 3U);
  EXPECT_EQ(best_index({.name = "192.0.2.1", .kind = "RoCE v1, IPv4"}), 4U);
  EXPECT_EQ(best_index({.prefers_ipv6 = true}), 2U);
}

TEST(Gid, AnInterfaceWhoseNameIsHexadecimalIsNoAddress) {
  EXPECT_EQ(best_index({.name = "d0"}, {gid_at(0, "192.0.2.1", IBV_GID_TYPE_ROCE_V2),
                                        gid_at(1, "192.0.2.2", IBV_GID_TYPE_ROCE_V2, "d0")}),
            1U);
  EXPECT_EQ(parse_mapped_ip("d0"), std::nullopt);
  EXPECT_EQ(parse_mapped_ip("10"), std::nullopt);
}

std::vector<GidEntry> several_addresses() {
  return {gid_at(0, "fe80::1", IBV_GID_TYPE_ROCE_V2), gid_at(1, "192.0.2.1", IBV_GID_TYPE_ROCE_V2),
          gid_at(2, "198.51.100.1", IBV_GID_TYPE_ROCE_V1),
          gid_at(3, "198.51.100.1", IBV_GID_TYPE_ROCE_V2),
          gid_at(4, "203.0.113.1", IBV_GID_TYPE_ROCE_V2, "eth0.7")};
}

TEST(Gid, TheSourceAddressIsPreferredWithinItsFamily) {
  EXPECT_EQ(best_index({.source = parse_mapped_ip("198.51.100.1")}, several_addresses()), 3U);
  EXPECT_EQ(best_index({.source = parse_mapped_ip("fe80::1")}, several_addresses()), 1U);
  EXPECT_EQ(
      best_index({.index = 1, .source = parse_mapped_ip("198.51.100.1")}, several_addresses()), 1U);
}

TEST(Gid, FollowsTheRouteButChangesInterfaceOnlyWithThePeer) {
  const auto reached_at = [](const char* address) {
    const auto ranked = rank_gids(several_addresses(), {}, "the port");
    Capabilities port{.gid_index = ranked.front().index, .gid_choices = gid_choices(ranked)};
    follow_route(port, ranked, parse_mapped_ip(address).value());
    return port;
  };
  const auto index = [](const Capabilities& own, const Capabilities& peer) {
    const Options options = options_of("ib_send_lat");
    return make_plan(options, Side::client, own, make_offer(options, peer))
        .measured()
        .path.gid_index;
  };
  const Capabilities elsewhere = reached_at("127.0.0.1");
  const Capabilities upstream;
  EXPECT_EQ(index(elsewhere, elsewhere), 1);
  EXPECT_EQ(index(reached_at("198.51.100.1"), elsewhere), 3);
  EXPECT_EQ(index(reached_at("198.51.100.1"), upstream), 3);
  EXPECT_EQ(index(reached_at("203.0.113.1"), reached_at("203.0.113.1")), 4);
  EXPECT_EQ(index(reached_at("203.0.113.1"), elsewhere), 1);
  EXPECT_EQ(index(reached_at("203.0.113.1"), upstream), 1);
}

TEST(Gid, OneThatIsAbsentListsThoseThatAreUsable) {
  EXPECT_THAT(refusal([] { return best_index({.name = "eth9"}); }),
              HasSubstr("3 is 169.254.0.1 on eth0.7 (RoCE v2, IPv4)"));
  EXPECT_THAT(refusal([] { return best_index({}, {}); }), HasSubstr("container"));
}

TEST(Gid, TheLastRepeatWinsWhateverItsForm) {
  EXPECT_FALSE(options_of("ib_send_lat -x 3 -x eth0").gid_index);
  EXPECT_FALSE(options_of("ib_send_lat -x eth0 -x 3").gid_name);
}

TEST(Gid, TheTwoEndsTakeTheClientsBestKindThatBothHave) {
  const Options options = options_of("ib_send_lat");
  const Capabilities client{
      .gid_index = 3,
      .gid_choices = {{"RoCE v2, IPv4", 3}, {"RoCE v2, IPv6", 1}, {"RoCE v1, IPv6", 0}}};
  const Capabilities server{.gid_index = 7,
                            .gid_choices = {{"RoCE v1, IPv6", 7}, {"RoCE v2, IPv6", 8}}};
  const auto index = [&](Side side, const Capabilities& own, const Capabilities& peer) {
    return make_plan(options, side, own, make_offer(options, peer)).measured().path.gid_index;
  };
  EXPECT_EQ(index(Side::client, client, server), 1);
  EXPECT_EQ(index(Side::server, server, client), 8);
  // A peer that offers none is a stock perftest, or an earlier release.
  EXPECT_EQ(index(Side::client, client, {}), 3);

  const Capabilities other{.gid_index = 2, .gid_choices = {{"RoCE v1, IPv4", 2}}};
  const std::string said = refusal([&] { return index(Side::client, other, server); });
  EXPECT_THAT(
      said,
      HasSubstr("the client has GIDs of RoCE v1, IPv4 and the server GIDs of RoCE v1, IPv6 or"));
  EXPECT_EQ(said, refusal([&] { return index(Side::server, server, other); }));
}

}  // namespace
}  // namespace perftest
