#include "backend/verbs/devices/packet/rule_table.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "packet/rule.h"
#include "unit/frames.h"

namespace perftest {
namespace {

using packet::RuleTable;

class Rules : public testing::Test {
 protected:
  bool add(Rule rule, std::size_t qp = 0) {
    return table.add(RuleTable::pattern_of(rule.attributes()).value(), &qps.at(qp));
  }
  static Match server(const std::string& options) {
    return {.own = server_plan(options).headers, .matches_class = true};
  }
  [[nodiscard]] ibv_qp* steer(const std::string& options, std::uint32_t flow = 0) const {
    return table.match(frame_of(client_plan(options), flow), std::nullopt);
  }

  RuleTable table;
  std::array<ibv_qp, 3> qps{};
};

TEST_F(Rules, DeliverOnlyWhatTheyMatch) {
  ASSERT_TRUE(add(rule_for_flow(server("-T 96"), 0)));
  for (const char* same :
       {"-T 96", "-T 96 --vlan_en", "-T 96 -B 02:00:00:00:00:09", "-T 96 -L 1 -s 64"})
    EXPECT_EQ(steer(same), qps.data()) << same;
  for (const char* other : {"-T 0", "-E 02:00:00:00:00:09", "-j 192.0.2.9", "-J 192.0.2.9",
                            "-k 1001", "-K 2001", "--tcp", "-Y 0x1234", "-j ::1 -J ::2"})
    EXPECT_EQ(steer(std::string("-T 96 ") + other), nullptr) << other;
}

TEST_F(Rules, MatchAnIpv6ClassAndLabel) {
  const std::string line = "-j ::1 -J ::2 -T 33 --flow_label 1048575 ";
  ASSERT_TRUE(add(rule_for_flow(server(line), 0)));
  EXPECT_EQ(steer(line), qps.data());
  for (const char* other : {"-T 32", "--flow_label 1", "-j ::3", "-J 1::2"})
    EXPECT_EQ(steer(line + other), nullptr) << other;
}

TEST_F(Rules, MatchATypeThatIsGivenBesideAddresses) {
  ASSERT_TRUE(add(rule_for_flow(server("-Y 0x1234"), 0)));
  EXPECT_EQ(steer("-Y 0x1234"), qps.data());
  EXPECT_EQ(steer("-Y 0x1235"), nullptr);
  EXPECT_EQ(steer(""), nullptr);
}

TEST_F(Rules, OfAClientMatchTheAddresses) {
  ASSERT_TRUE(add(rule_for_flow({.own = client_plan("").headers}, 0)));
  const std::string back = "-E 02:00:00:00:00:01 ";
  EXPECT_EQ(table.match(frame_of(server_plan(back)), std::nullopt), qps.data());
  EXPECT_EQ(table.match(frame_of(server_plan(back + "-J 192.0.2.9")), std::nullopt), nullptr);
}

TEST_F(Rules, SteerEachFlowAndLeaveTheRestToADefault) {
  ASSERT_TRUE(add(Rule(IBV_FLOW_ATTR_ALL_DEFAULT, 1), 2));
  const Match match = server("");
  for (std::uint32_t flow = 0; flow < 60000; ++flow)
    ASSERT_TRUE(add(rule_for_flow(match, flow), flow % 2));
  EXPECT_FALSE(add(rule_for_flow(match, 5)));
  for (const std::uint32_t flow : {0U, 1U, 4097U, 59999U})
    EXPECT_EQ(steer("--flows 61000", flow), &qps.at(flow % 2));
  EXPECT_EQ(steer("--flows 61000", 60000), &qps[2]);

  table.remove(*RuleTable::pattern_of(rule_for_flow(match, 1).attributes()));
  EXPECT_EQ(steer("--flows 2", 1), &qps[2]);
}

TEST_F(Rules, ThatCannotBeHonouredAreRefused) {
  Rule tunnel(IBV_FLOW_ATTR_NORMAL, 1);
  tunnel.add(ibv_flow_spec_tunnel{.type = IBV_FLOW_SPEC_VXLAN_TUNNEL});
  EXPECT_FALSE(RuleTable::pattern_of(tunnel.attributes()));
}

}  // namespace

}  // namespace perftest
