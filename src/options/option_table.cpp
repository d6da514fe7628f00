#include "options/option_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "options/features/features.h"
#include "util/text.h"

namespace perftest {

std::string Option::label() const {
  return letter == 0 ? fmt::format("--{}", name) : fmt::format("--{} (-{})", name, letter);
}

OptionHelp Option::help_in(Test test) const {
  std::string text(test.raw && !raw_help.empty() ? raw_help : help);
  if (fallback != nullptr) text += fmt::format(" (default {})", fallback(test));
  if (scope_in(test) == Scope::shared && test.metric != Metric::rule_rate) text += " *";
  return {std::string(name), letter,
          value.placeholder_in != nullptr ? value.placeholder_in(test) : value.placeholder, text};
}

void Option::store(Options& options, std::string_view text) const {
  if (!library.is_present)
    throw Error(label() + " is a perftest option that this build does not have",
                fmt::format("it needs {}", library.name));
  try {
    if (value.store)
      value.store(options, text);
    else
      options.others[std::string(name)] = value.respell(text);
  } catch (const Error& problem) {
    throw Error(fmt::format("{} cannot be '{}'", label(), printable(text, longest_shown)),
                problem.what());
  }
}

std::optional<std::string> Option::show(const Options& options) const {
  if (value.show) return value.show(options);
  const auto found = options.others.find(name);
  return found == options.others.end() ? std::nullopt : std::optional(found->second);
}

bool Option::is_in_effect(const Options& options) const {
  const auto shown = show(options);
  return shown && (neutral.empty() || *shown != neutral);
}

bool Options::has(std::string_view name) const {
  const Option* const option = find_option(name);
  if (option == nullptr) throw std::logic_error(fmt::format("there is no option --{}", name));
  return option->is_in_effect(*this);
}

std::span<const Feature> features() {
  static const std::array all{
      peer_feature(),        path_feature(),       multicast_feature(),   raw_addresses_feature(),
      raw_headers_feature(), raw_flows_feature(),  frame_size_feature(),  messages_feature(),
      fabric_feature(),      length_feature(),     rate_search_feature(), threads_feature(),
      load_feature(),        background_feature(), buffer_feature(),      verify_feature(),
      delivery_feature(),    queues_feature(),     depths_feature(),      rate_feature(),
      memory_feature(),      gpu_feature(),        placement_feature(),   report_feature(),
      limits_feature(),      obsolete_feature(),   general_feature()};
  return all;
}

std::span<const Option* const> all_options() {
  static const auto options = [] {
    std::vector<const Option*> flat;
    for (const Feature& feature : features())
      for (const Option& option : feature.options) flat.push_back(&option);
    return flat;
  }();
  return options;
}

const Option* find_option(std::string_view name) {
  const auto options = all_options();
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : *found;
}

}  // namespace perftest
