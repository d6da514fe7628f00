#include "util/json_parser.h"

#include <fmt/format.h>

#include <boost/interprocess/streams/bufferstream.hpp>
#include <utility>
#include <vector>

#include "util/error.h"

namespace perftest {

namespace {

class TreeBuilder final : public nlohmann::json_sax<Tree> {
 public:
  TreeBuilder(ParsedJson& parsed, JsonLimits limits, const TakeItem& take)
      : parsed_(&parsed), limits_(limits), take_(&take) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override {
    open(Tree::object());
    keys_.emplace_back();
    return true;
  }
  bool key(string_t& name) override {
    keys_.back() = name;
    return true;
  }
  bool end_object() override {
    keys_.pop_back();
    open_.pop_back();
    if (Tree* list = open_.empty() ? nullptr : open_.back();
        *take_ && list != nullptr && list->is_array() && (*take_)(keys_, list->back()))
      list->erase(list->size() - 1);
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    open(Tree::array());
    return true;
  }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Tree::exception& problem) override {
    parsed_->syntax_error = cause_of(problem);
    return false;
  }

 private:
  Tree& place(Tree value) {
    if (open_.empty()) return parsed_->tree = std::move(value);
    Tree& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[keys_.back()] = std::move(value);
  }
  bool add(Tree value) {
    place(std::move(value));
    return true;
  }
  void open(Tree container) {
    if (open_.size() == limits_.depth)
      throw Error(fmt::format("it is nested more than {} deep", limits_.depth));
    open_.push_back(&place(std::move(container)));
  }

  ParsedJson* parsed_;
  JsonLimits limits_;
  const TakeItem* take_;
  std::vector<Tree*> open_;
  std::vector<std::string> keys_;
};

// Counts values without storing them, so that a text with too many is refused before it uses
// memory.
class ValueCounter final : public nlohmann::json_sax<Tree> {
 public:
  explicit ValueCounter(std::size_t most) : most_(most) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return count(); }
  bool key(string_t& /*name*/) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t /*size*/) override { return count(); }
  bool end_array() override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Tree::exception& /*problem*/) override {
    return false;
  }

 private:
  bool count() {
    if (++values_ > most_) throw Error(fmt::format("it has more than {} values", most_));
    return true;
  }

  std::size_t most_;
  std::size_t values_ = 0;
};

}  // namespace

ParsedJson parse_json(std::string_view text, JsonLimits limits, const TakeItem& take) {
  if (ValueCounter counter(limits.values); text.size() > limits.values)
    Tree::sax_parse(text, &counter);
  ParsedJson parsed;
  TreeBuilder builder(parsed, limits, take);
  boost::interprocess::ibufferstream input(text.data(), text.size());
  const bool is_whole =
      Tree::sax_parse(input, &builder, Tree::input_format_t::json, /*strict=*/false);
  parsed.is_cut_short = !is_whole && input.eof();
  input.clear();
  parsed.bytes = static_cast<std::size_t>(input.tellg());
  return parsed;
}

}  // namespace perftest
