#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <type_traits>

#include "control/control_protocol.h"
#include "util/json.h"
#include "util/json_tree.h"
#include "util/text.h"

namespace perftest {

// A type that crosses the control connection has a function `members(io, value)`, which names each
// of its members once. `MemberWriter` and `MemberReader` both go by it.
//
// - `io.required(name, member, most)`: the member must be there.
// - `io.optional(name, member, most)`: it is left out if empty, and keeps its default if absent.
// - `io.positional(members...)`: the value is a list of these, with null for an unknown one.
// - `io.check(holds, cause)`: a reader refuses the message unless this holds.
//
// `most` is the largest number, or the most entries or characters.

inline constexpr std::uint64_t largest_count = std::uint64_t{1} << 62U;

class MemberWriter {
 public:
  Tree json = Tree::object();

  template <class Value>
  void required(const char* name, Value& value, std::uint64_t /*most*/ = 0) {
    json[name] = write(value);
  }
  template <class Value>
  void optional(const char* name, Value& value, std::uint64_t /*most*/ = 0) {
    if (Tree member = write(value);
        (std::is_scalar_v<Value> ? member != 0 && member != false
                                 : !member.is_null() && member != Tree::array()))
      json[name] = std::move(member);
  }
  void positional(auto&... values) { json = Tree::array({write(values)...}); }
  static void check(bool /*holds*/, const char* /*cause*/) {}

 private:
  template <class Value>
  static Tree write(Value& value) {
    if constexpr (std::is_same_v<Value, Duration>) {
      return value.count();
    } else if constexpr (requires { value.has_value(); }) {
      return value ? write(*value) : Tree();
    } else if constexpr (std::is_constructible_v<Tree, Value>) {
      return value;
    } else if constexpr (requires { value.begin(); }) {
      Tree list = Tree::array();
      for (auto& entry : value) list.push_back(write(entry));
      return list;
    } else {
      MemberWriter object;
      members(object, value);
      return std::move(object.json);
    }
  }
};

// Nothing from the peer is trusted, so each value is checked against its type and its limit.
class MemberReader {
 public:
  explicit MemberReader(const Tree& json) : json_(&json) {}

  void required(const char* name, auto& value, std::uint64_t most = largest_count) const {
    read(json_->at(name), value, most);
  }
  void optional(const char* name, auto& value, std::uint64_t most = largest_count) const {
    check(json_->is_object(), "an object was expected");
    if (json_->contains(name)) required(name, value, most);
  }
  void positional(auto&... values) const {
    std::size_t index = 0;
    (read(json_->at(index++), values), ...);
  }
  static void check(bool holds, const char* cause) {
    if (!holds) throw bad_message(cause);
  }

 private:
  // The JSON library would silently truncate a fraction or narrow a large number.
  static std::uint64_t whole(const Tree& json, std::uint64_t most) {
    if (!json.is_number_unsigned() || json.get<std::uint64_t>() > most)
      throw bad_message(fmt::format("{} is not a number from 0 to {}", text_of(json), most));
    return json;
  }

  template <class Value>
  static void read(const Tree& json, Value& value, std::uint64_t most = largest_count) {
    if constexpr (std::is_same_v<Value, bool>) {
      json.get_to(value);
    } else if constexpr (std::is_unsigned_v<Value>) {
      value = static_cast<Value>(
          whole(json, std::min<std::uint64_t>(most, std::numeric_limits<Value>::max())));
    } else if constexpr (std::is_same_v<Value, double>) {
      json.get_to(value);
      check(value >= 0 && value <= std::min(1e15, static_cast<double>(most)),
            "a figure is out of range");
    } else if constexpr (std::is_same_v<Value, Duration>) {
      value = Duration(whole(json, most));
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = printable(json.get<std::string>(), std::min<std::size_t>(most, 500));
    } else if constexpr (requires { value.has_value(); }) {
      if (!json.is_null()) read(json, value.emplace(), most);
    } else if constexpr (requires { value.begin(); }) {
      check(json.is_structured() && json.size() <= most, "a list is too long, or is no list");
      read_entries(json, value);
    } else {
      MemberReader object(json);
      members(object, value);
    }
  }

  template <class List>
  static void read_entries(const Tree& json, List& list) {
    for (const Tree& each : json.get_ref<const Tree::array_t&>()) {
      typename List::value_type entry{};
      read(each, entry);
      list.insert(list.end(), std::move(entry));
    }
  }
  template <class Entry, std::size_t Count>
  static void read_entries(const Tree& json, std::array<Entry, Count>& list) {
    for (std::size_t index = 0; index < Count; ++index) read(json.at(index), list[index]);
  }
  // A counter's change may fill all 64 bits.
  template <class Entry>
  static void read_entries(const Tree& json, std::map<std::string, Entry>& named) {
    check(json.is_object(), "an object was expected");
    for (const auto& [name, entry] : json.items()) read(entry, named[printable(name)], UINT64_MAX);
  }

  const Tree* json_;
};

}  // namespace perftest
