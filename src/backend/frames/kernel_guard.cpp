#include "backend/frames/kernel_guard.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <netlink/attr.h>

#include <array>
#include <cstdint>

#include "packet/bytes.h"

namespace perftest {
namespace {

constexpr std::uint32_t owned_table = 0x2;  // This is NFT_TABLE_F_OWNER, which older headers lack.
constexpr const char* chain_name = "ingress";

// Builds one message of nf_tables, whose numbers are all big-endian.
class NftMessage {
 public:
  NftMessage(int type, int flags, std::uint8_t family)
      : message_(netlink_message(
            type, NLM_F_REQUEST | flags,
            nfgenmsg{.nfgen_family = family, .res_id = htons(NFNL_SUBSYS_NFTABLES)})) {}
  NftMessage(nf_tables_msg_types command, int flags)
      : NftMessage(NFNL_SUBSYS_NFTABLES << 8U | command, NLM_F_CREATE | flags, NFPROTO_NETDEV) {}

  void text(int attribute, const std::string& value) const {
    nla_put_string(message_.get(), attribute, value.c_str());
  }
  void number(int attribute, std::uint32_t value) const {
    nla_put_u32(message_.get(), attribute, htonl(value));
  }
  void nest(int attribute, const auto& fill) const {
    nlattr* const start = nla_nest_start(message_.get(), attribute | NLA_F_NESTED);
    fill();
    nla_nest_end(message_.get(), start);
  }
  void field(int attribute, std::uint32_t value, std::uint32_t bytes) const {
    std::array<std::uint8_t, 4> ordered{};
    write32(ordered, 0, value);
    nest(attribute, [&] {
      nla_put(message_.get(), NFTA_DATA_VALUE, static_cast<int>(bytes), &ordered.at(4 - bytes));
    });
  }
  void expression(const char* name, const auto& fill) const {
    nest(NFTA_LIST_ELEM, [&] {
      text(NFTA_EXPR_NAME, name);
      nest(NFTA_EXPR_DATA, fill);
    });
  }

  [[nodiscard]] std::string bytes() const {
    const nlmsghdr* header = nlmsg_hdr(message_.get());
    return {reinterpret_cast<const char*>(header), NLMSG_ALIGN(header->nlmsg_len)};
  }

 private:
  NetlinkMessage message_;
};

std::string new_table(const std::string& name) {
  const NftMessage table(NFT_MSG_NEWTABLE, NLM_F_EXCL);
  table.text(NFTA_TABLE_NAME, name);
  table.number(NFTA_TABLE_FLAGS, owned_table);
  return table.bytes();
}

std::string new_chain(const std::string& table, const std::string& interface) {
  constexpr std::int32_t before_most_chains = -500;
  const NftMessage chain(NFT_MSG_NEWCHAIN, 0);
  chain.text(NFTA_CHAIN_TABLE, table);
  chain.text(NFTA_CHAIN_NAME, chain_name);
  chain.text(NFTA_CHAIN_TYPE, "filter");
  chain.nest(NFTA_CHAIN_HOOK, [&] {
    chain.number(NFTA_HOOK_HOOKNUM, NF_NETDEV_INGRESS);
    chain.number(NFTA_HOOK_PRIORITY, static_cast<std::uint32_t>(before_most_chains));
    chain.text(NFTA_HOOK_DEV, interface);
  });
  return chain.bytes();
}

void add_test(const NftMessage& rule, const FieldTest& test) {
  rule.expression("payload", [&] {
    rule.number(NFTA_PAYLOAD_DREG, NFT_REG_1);
    rule.number(NFTA_PAYLOAD_BASE, test.layer == FieldTest::Layer::link
                                       ? NFT_PAYLOAD_LL_HEADER
                                       : NFT_PAYLOAD_NETWORK_HEADER);
    rule.number(NFTA_PAYLOAD_OFFSET, test.offset);
    rule.number(NFTA_PAYLOAD_LEN, test.bytes);
  });
  const auto compare = [&](nft_cmp_ops operation, std::uint32_t value) {
    rule.expression("cmp", [&] {
      rule.number(NFTA_CMP_SREG, NFT_REG_1);
      rule.number(NFTA_CMP_OP, operation);
      rule.field(NFTA_CMP_DATA, value, test.bytes);
    });
  };
  compare(test.least == test.most ? NFT_CMP_EQ : NFT_CMP_GTE, test.least);
  if (test.least != test.most) compare(NFT_CMP_LTE, test.most);
}

// The kernel acknowledges this message, or reports the first one that failed.
std::string new_rule(const std::string& table, const FrameSignature& signature) {
  const NftMessage rule(NFT_MSG_NEWRULE, NLM_F_APPEND | NLM_F_ACK);
  rule.text(NFTA_RULE_TABLE, table);
  rule.text(NFTA_RULE_CHAIN, chain_name);
  rule.nest(NFTA_RULE_EXPRESSIONS, [&] {
    for (const FieldTest& test : signature.tests) add_test(rule, test);
    rule.expression("immediate", [&] {
      rule.number(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
      rule.nest(NFTA_IMMEDIATE_DATA, [&] {
        rule.nest(NFTA_DATA_VERDICT, [&] { rule.number(NFTA_VERDICT_CODE, NF_DROP); });
      });
    });
  });
  return rule.bytes();
}

}  // namespace

std::optional<KernelGuard> KernelGuard::raise(const std::string& interface,
                                              const FrameSignature& signature) {
  NetlinkSocket owner = open_netlink(NETLINK_NETFILTER);
  if (!owner) return std::nullopt;
  nl_socket_disable_seq_check(owner.get());
  // The kernel handles a batch within the call that sends it, so its answer never needs a wait.
  nl_socket_set_nonblocking(owner.get());
  const std::string table = fmt::format("perftest_ng_{}", nl_socket_get_local_port(owner.get()));
  std::string batch = NftMessage(NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC).bytes() + new_table(table) +
                      new_chain(table, interface) + new_rule(table, signature) +
                      NftMessage(NFNL_MSG_BATCH_END, 0, AF_UNSPEC).bytes();
  if (nl_sendto(owner.get(), batch.data(), batch.size()) < 0 || nl_wait_for_ack(owner.get()) < 0)
    return std::nullopt;
  return KernelGuard(std::move(owner));
}

}  // namespace perftest
