#include "commands/serve/service_plan.h"
#include "options/option_table.h"
#include "unit/support.h"

namespace perftest {
namespace {

ServicePlan service_of(const std::vector<std::string>& arguments) {
  return plan_service(parse_subcommand(subcommand_named("serve"), arguments));
}

TEST(Service, AllowsOnlyItsNetworks) {
  const ServicePlan plan =
      service_of({"--allow", "192.0.2.64/27,2001:db8::/33", "--allow=198.51.100.7"});
  for (const char* inside :
       {"192.0.2.64", "192.0.2.95", "::ffff:192.0.2.70", "198.51.100.7", "2001:db8:7fff::1"})
    EXPECT_TRUE(plan.allows(inside)) << inside;
  for (const char* outside :
       {"192.0.2.63", "192.0.2.96", "198.51.100.6", "2001:db8:8000::1", "127.0.0.1", ""})
    EXPECT_FALSE(plan.allows(outside)) << outside;
  EXPECT_TRUE(plan.control.ipv6);
  EXPECT_FALSE(service_of({"--allow", "::/0"}).allows("192.0.2.1"));
  EXPECT_FALSE(service_of({"--allow", "0.0.0.0/0"}).allows("2001:db8::1"));
  EXPECT_TRUE(service_of({"--allow", "fe80::/64"}).allows("fe80::1%eth0"));
}

TEST(Service, RefusesANetworkThatIsNotOne) {
  for (const char* typed :
       {"node1", "192.0.2.0/", "192.0.2.0/33", "192.0.2.0/8/8", "192.0.2.1,", "192.0.2"})
    EXPECT_THAT(refusal([&] { return service_of({"--allow", typed}); }),
                HasSubstr("--allow cannot be"))
        << typed;
}

TEST(Service, NoOptionThatCrossesNamesAnythingLocal) {
  for (const Option* option : all_options()) {
    if (option->scope == Scope::local) continue;
    EXPECT_THAT(option->value.placeholder,
                testing::Not(testing::ContainsRegex("file|path|device|address|interface")))
        << option->name;
  }
}

TEST(Service, TakesNoSecondPortAndJoinsNoGroup) {
  for (const char* line : {"ib_send_bw -O", "ib_send_bw -g"}) {
    Options own = service_of({}).options;
    own.test = options_of(line).test;
    EXPECT_THAT(
        refusal([&] { return make_plan(own, Side::server, {}, make_offer(options_of(line), {})); }),
        HasSubstr("takes neither"))
        << line;
  }
}

}  // namespace
}  // namespace perftest
