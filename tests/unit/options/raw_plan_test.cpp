#include <string>
#include <utility>
#include <vector>

#include "engine/pacer.h"
#include "unit/frames.h"

namespace perftest {
namespace {

Capabilities ethernet() {
  return {.device = "eth0",
          .mac = parse_mac("02:00:00:00:00:07"),
          .link_mtu_bytes = 1500,
          .is_interface = true};
}

std::string raw_refusal_of(const std::string& line) {
  return refusal([&] { static_cast<void>(plan_of("raw_ethernet_" + line, ethernet())); });
}

TEST(RawPlan, RefusesBadInputWithItsCause) {
  const std::string client = " --client" + udp_line();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"bw --mac_fwd", "--server"},
      {"bw --find-rate 0" + client, "name the server's host"},
      {"bw --find-rate 0.5 host", "such as 0 or 0.5%"},
      {"bw --find-rate 0 -n 5 host", "run by time"},
      {"bw --size-mix 64:0 host", "--size-mix"},
      {"bw --size-mix imix -s 64 host", "--size-mix"},
      {"bw --rate_limit 101% host", "--rate_limit"},
      {"bw --client", "other side's MAC"},
      {"lat --server", "other side's MAC"},
      {"bw -Z -B 02:00:00:00:00", "not a MAC"},
      {"bw -Z -B 02:00:00:00:00:0g", "not a MAC"},
      {"bw -Z -B 02:00-00:00:00:01", "not a MAC"},
      {"bw -Z -j 192.0.2", "not an IP address"},
      {"bw -Z -j 192.0.2.1 -J ::1", "the other one is IPv6"},
      {"bw -Z -j 192.0.2.1 --raw_ipv6", "needs IPv6 addresses"},
      {"bw -Z -j 192.0.2.1 --local_ip 192.0.2.2", "mixed"},
      {"bw -Z -k 1", "only one side's port"},
      {"bw -Z -k 1 -K 2 -j 192.0.2.1", "both IP addresses"},
      {"bw -Z --tcp", "--tcp needs ports"},
      {"bw -Z --flows 2", "--flows needs ports"},
      {"bw -Z -d soft0", "only with --loopback"},
      {"bw -d eth0 --loopback", "-d soft0"},
      {"bw -Z -Y 2048", "not a type"},
      {"bw -Z -Y 0x8100", "VLAN tag"},
      {"bw -Z -G", "does not have"},

      {"bw -Z -W x", "only for the ib_* tools"},
      {"bw -Z -a", "--all"},
      {"bw -Z -x 0", "--gid-index"},
      {"bw -Z -m 9601", "64 to 9600"},
      {"bw" + client + "-K 65536", "0 to 65535"},
      {"bw" + client + "-K 65535 --flows 2", "would pass 65535"},
      {"bw" + client + "--flows 65536", "1 to 65535"},
      {"bw" + client + "--flows 4 --flows_burst 3 -n 11", "takes 12 frames"},
      {"bw" + client + "--flows_burst 2", "needs --flows"},
      {"bw" + client + "--raw_mcast", "multicast group"},
      {"bw" + client + "-s 1519", "eth0 has an MTU of 1500"},
      {"bw" + client + "-j ::1 -J ::2 -s 65", "take 66"},
      {"lat" + client + "-j ::1 -J ::2 --tcp --vlan_en -s 81", "take 82"},
      {"lat" + client + "-q 2", "--qp"},
      {"lat" + client + "--sniffer", "raw_ethernet_bw"},
      {"burst_lat" + client + "--reply_every 0", "1 to 65535"},
      {"burst_lat" + client + "-D 1", "--duration"},
      {"bw" + client + "--burst_size 4", "needs --rate_limit"},
      {"bw" + client + "--rate_limit 10 --rate_limit_type HW", "InfiniBand"},
      {"bw" + client + "--rate_limit 10 --rate_limit_type PP", "needs an adapter"},
      {"fs_rate" + client + "-k 65535 -K 65530 -n 7", "only 6 rules"},
  };
  for (const auto& [line, cause] : cases)
    EXPECT_THAT(raw_refusal_of(line), HasSubstr(cause)) << line;
}

TEST(RawPlan, AcceptsLinesThatPeopleUse) {
  for (const std::string& line : std::vector<std::string>{
           "bw -P -E 00:00:5e:00:53:02 -B 00:00:5e:00:53:01",
           "bw -l 8 --size 64 --server --duration 3",
           "bw --client -E 00-00-5E-00-53-02 --dest_ip 192.0.2.2 --tos 96",
           "lat --server -F -E 00:00:5e:00:53:01 --report_gbits -m 9600 -c RawEth somehost",
           "bw -P" + udp_line() + "-m 5120 --rate_limit=68 --rate_limit_type=SW -D 10000",
           "bw -P" + udp_line() + "-K 65534 --flows 2", "bw -P" + udp_line() + "--vlan_en -s 1522",
           "burst_lat -P" + udp_line()})
    EXPECT_EQ(raw_refusal_of(line), "(accepted)") << line;
}

TEST(RawPlan, TakesItsMacAndItsMtuFromThePort) {
  Capabilities small = ethernet();
  small.link_mtu_bytes = 1000;
  const Plan plan = plan_of("raw_ethernet_bw --server", small);
  EXPECT_EQ(show(plan.measured().raw->headers.source.mac), "02:00:00:00:00:07");
  EXPECT_EQ(plan.measured().path.mtu_bytes, 1018);
  EXPECT_THAT(plan.measured().workload.sizes, ElementsAre(1018));
  EXPECT_THAT(plan.changes, ElementsAre());
}

TEST(RawPlan, ClipsASizeAsPerftestDoesAndSaysSo) {
  EXPECT_EQ(client_plan("").size_bytes, 1518);
  EXPECT_EQ(client_plan("-m 5120").size_bytes, 5120);
  EXPECT_THAT(plan_of("raw_ethernet_bw -Z -s 2").changes, ElementsAre(HasSubstr("2 becomes 64")));
  EXPECT_THAT(plan_of("raw_ethernet_bw -Z -s 900 -m 800").changes,
              ElementsAre(HasSubstr("900 becomes 800")));
}

TEST(RawPlan, SaysWhatHasNoEffect) {
  EXPECT_THAT(plan_of("raw_ethernet_bw -Z -T 4").changes,
              ElementsAre(HasSubstr("--tos has no effect")));
  EXPECT_THAT(plan_of("raw_ethernet_bw -Z -p 4").changes,
              ElementsAre(HasSubstr("use no control connection")));
  EXPECT_THAT(plan_of("ib_send_bw --dest_ip 192.0.2.1").changes,
              ElementsAre(HasSubstr("is ignored")));
}

TEST(Pacer, KeepsToItsScheduleWithFractionsOfABurst) {
  constexpr TickRate rate{1e9};
  Pacer pacer =
      Pacer::of(client_plan("--rate_limit 2.5 --rate_units p --burst_size 4").pace, rate).value();
  pacer.start({1000});
  const auto due_after = [&](Duration time, std::uint64_t posted) {
    return pacer.due(Ticks{1000} + rate.ticks(time), posted, 1'000'000);
  };
  EXPECT_EQ(due_after(0s, 0), 4);
  EXPECT_EQ(due_after(1599ms, 4), 4);
  EXPECT_EQ(due_after(1601ms, 4), 8);
  EXPECT_EQ(due_after(1599s, 3996), 4000);
  EXPECT_EQ(pacer.end_of(10), Ticks{4'000'001'000});
  // After a stall of 100 bursts it catches up by one, and then keeps its pace.
  EXPECT_EQ(due_after(1759s, 4000), 4008);
  EXPECT_EQ(due_after(1759900ms, 4008), 4008);
  EXPECT_EQ(due_after(1760100ms, 4008), 4012);
}

}  // namespace

}  // namespace perftest
