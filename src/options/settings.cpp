#include "options/settings.h"

#include <algorithm>
#include <vector>

#include "options/make_plan.h"
#include "options/option_table.h"
#include "util/json.h"

namespace perftest {

namespace {

std::vector<Setting> all_settings() {
  std::vector<Setting> settings;
  for (const Feature& feature : features()) {
    settings.insert(settings.end(), feature.settings.begin(), feature.settings.end());
    for (const Option& option : feature.options) {
      if (option.setting.key.empty()) continue;
      Setting& setting = settings.emplace_back(option.setting);
      if (!setting.reader.read) setting.reader = option.value.applied;
    }
  }
  return settings;
}

Json describe(const Plan& plan, const StreamPlan& stream) {
  Json json{{"tool", stream.workload.test.tool()},
            {"side", name_in(side_names, stream.role.side)},
            {"sends", stream.role.sends},
            {"has_figures", stream.has_figures()}};
  for (const Setting& setting : all_settings()) {
    if (!setting.reader.is_of_stream && &stream != &plan.measured()) continue;
    std::string path = '/' + std::string(setting.key);
    std::ranges::replace(path, '.', '/');
    json[Json::json_pointer(path)] = setting.reader.read(plan, stream);
  }
  return json;
}

}  // namespace

std::string describe_settings(const Plan& plan) {
  Json json = describe(plan, plan.measured());
  json["background"] = plan.streams.size() > 1 ? describe(plan, plan.streams.back()) : Json();
  json["unavailable"] = plan.unavailable;
  json["changes"] = plan.changes;
  return text_of(json);
}

// The background stream's settings are judged like the measured one's.
bool is_incidental_setting(std::string_view key) {
  static const std::vector<Setting> settings = all_settings();
  constexpr std::string_view background = "background.";
  const bool is_of_background = key.starts_with(background);
  if (is_of_background) key.remove_prefix(background.size());
  const auto found = std::ranges::find(settings, key, &Setting::key);
  if (found == settings.end() || (is_of_background && !found->reader.is_of_stream))
    return is_of_background;
  return found->differences == Differences::are_incidental &&
         !(is_of_background && key == "workload.sizes_bytes");
}

}  // namespace perftest
