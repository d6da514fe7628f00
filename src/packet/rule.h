#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "packet/headers.h"

namespace perftest {

// What ibv_create_flow takes: the attributes, and the specifications straight after them.
class Rule {
 public:
  Rule(ibv_flow_attr_type type, std::uint8_t port)
      : bytes_{.attributes = {.type = type, .size = sizeof(ibv_flow_attr), .port = port}} {}

  template <class Specification>
  void add(Specification specification) {
    specification.size = sizeof(specification);
    ibv_flow_attr& attributes = bytes_.attributes;
    std::memcpy(&bytes_.specifications.at(attributes.size - sizeof(attributes)), &specification,
                sizeof(specification));
    attributes.size = static_cast<std::uint16_t>(attributes.size + sizeof(specification));
    ++attributes.num_of_specs;
  }

  [[nodiscard]] ibv_flow_attr& attributes() { return bytes_.attributes; }

 private:
  struct {
    ibv_flow_attr attributes;
    std::array<std::byte, 3 * sizeof(ibv_flow_spec)> specifications{};
  } bytes_;
};

// What a side's rules match. `own` are the headers that it sends, so the rule is their mirror.
struct Match {
  Headers own;
  bool matches_class = false;  // If set, the rule also matches any given TOS and flow label.
  std::uint8_t port = 1;
};

[[nodiscard]] Rule rule_for_flow(const Match& match, std::uint32_t flow);

// Builds a rule that matches all frames to a multicast MAC.
[[nodiscard]] Rule rule_for_group(const Mac& group, std::uint8_t port);

// Counts the different rules that `distinct_rule` can build, from 0, for raw_ethernet_fs_rate.
[[nodiscard]] std::uint64_t distinct_rules(const Headers& own);
[[nodiscard]] Rule distinct_rule(const Match& match, std::uint64_t number);

// The GID by which a raw packet QP joins a multicast MAC.
[[nodiscard]] ibv_gid group_gid(const Mac& group);

}  // namespace perftest
