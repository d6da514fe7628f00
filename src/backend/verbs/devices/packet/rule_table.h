#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>

#include "packet/address.h"
#include "packet/bytes.h"

namespace perftest::packet {

// Steering rules in software. Those with the same mask share a hash table, so a frame costs one
// look-up for each kind of rule, however many rules there are.
class RuleTable {
 public:
  // Every field that a rule can match, in network order.
  struct Fields {
    Mac destination_mac;
    Mac source_mac;
    std::uint16_t type = 0;
    std::uint16_t vlan = 0;
    std::array<std::uint8_t, 16> source{};
    std::array<std::uint8_t, 16> destination{};
    std::uint32_t flow_label = 0;
    std::uint32_t ip_version = 0;
    std::uint16_t source_port = 0;
    std::uint16_t destination_port = 0;
    std::uint8_t protocol = 0;
    std::uint8_t has_ports = 0;
    std::uint8_t tos = 0;
    std::uint8_t hop_limit = 0;
  };

  struct Pattern {
    Fields value;
    Fields mask;
    std::uint32_t rank = 0;  // The matching rule with the lowest rank wins.
  };

  // Returns nothing if the rule is malformed, or matches on an unsupported field.
  [[nodiscard]] static std::optional<Pattern> pattern_of(const ibv_flow_attr& rule);
  [[nodiscard]] static Pattern pattern_of(const Mac& destination);

  // Returns false if the table already has the pattern.
  [[nodiscard]] bool add(const Pattern& pattern, ibv_qp* qp);
  void remove(const Pattern& pattern);

  // Returns null if no rule matches. `vlan` is the tag that was stripped from the frame.
  [[nodiscard]] ibv_qp* match(ConstBytes frame, std::optional<std::uint16_t> vlan) const;

 private:
  using Key = std::array<std::uint64_t, sizeof(Fields) / sizeof(std::uint64_t)>;

  struct Hash {
    std::size_t operator()(const Key& key) const;
  };
  struct Kind {
    std::uint32_t rank;
    Key mask;
    std::unordered_map<Key, ibv_qp*, Hash> targets;

    [[nodiscard]] Key key_of(const Fields& fields) const;
  };

  [[nodiscard]] std::list<Kind>::iterator kind_of(const Pattern& pattern);

  std::list<Kind> kinds_;  // The list is sorted by rank.
};

}  // namespace perftest::packet
