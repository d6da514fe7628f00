#include "options/requirement_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "util/error.h"
#include "util/names.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

struct NamedMeasure {
  std::string_view name;
  Measure measure;
  std::uint32_t per_million = 0;
};

// A measure is known by our own name, and by the name of its column in the table.
constexpr auto named_measures = std::to_array<NamedMeasure>({
    {"min", Measure::percentile, 0},
    {"t_min", Measure::percentile, 0},
    {"max", Measure::percentile, 1'000'000},
    {"t_max", Measure::percentile, 1'000'000},
    {"median", Measure::percentile, 500'000},
    {"t_typical", Measure::percentile, 500'000},
    {"mean", Measure::mean},
    {"t_avg", Measure::mean},
    {"stdev", Measure::deviation},
    {"t_stdev", Measure::deviation},
    {"bandwidth", Measure::bandwidth},
    {"peak", Measure::peak},
    {"rate", Measure::rate},
    {"msgrate", Measure::rate},
    {"tps", Measure::rate},
    {"achieved", Measure::rate},
    {"messages", Measure::messages},
    {"iterations", Measure::messages},
    {"lost", Measure::lost},
    {"cpu_util", Measure::cpu},
});

// A sign must come before any shorter sign that it starts with, such as "<=" before "<".
constexpr auto relation_signs = name_table<Relation>({{Relation::at_most, "<="},
                                                      {Relation::at_least, ">="},
                                                      {Relation::below, "<"},
                                                      {Relation::above, ">"},
                                                      {Relation::equal, "="}});

[[noreturn]] void refuse_word(std::string_view word, const std::string& problem,
                              std::string_view example) {
  throw Error(
      fmt::format("'{}' {}; an example is '{}'", printable(word, longest_shown), problem, example));
}

void read_measure(Requirement& requirement) {
  const std::string& name = requirement.name;
  std::vector<std::string_view> known{"p50", "p99", "p99.9"};
  for (const NamedMeasure& named : named_measures) {
    known.push_back(named.name);
    if (named.name != name) continue;
    requirement.measure = named.measure;
    requirement.quantile = {named.per_million};
    return;
  }
  std::string digits = name.starts_with('p') ? name.substr(1) : "";
  std::ranges::replace(digits, '_', '.');
  const auto percent = parse_number(digits);
  if (!percent)
    refuse_word(name, fmt::format("is no figure, and the nearest is {}", nearest(name, known)),
                "p99<5us");
  const double per_million = *percent * 1e4;
  if (per_million < 0 || per_million > 1e6 ||
      std::abs(per_million - std::round(per_million)) > 1e-6)
    refuse_word(name, "is no percentile from 0 to 100, with four decimals at most", "p99.9<5us");
  requirement.measure = Measure::percentile;
  requirement.quantile = {static_cast<std::uint32_t>(std::round(per_million))};
}

struct Units {
  std::vector<Unit> each;
  const char* names;
  const char* example;
};

Units units_for(const Requirement& requirement) {
  constexpr double mebibytes = 8.0 * mebibyte;
  if (requirement.is_time())
    return {{{"ns", 1e-9}, {"us", 1e-6}, {"usec", 1e-6}, {"ms", 1e-3}, {"s", 1}},
            "ns, us, ms or s",
            "p99<5us"};
  if (requirement.is_bandwidth())
    return {{{"mbit/s", 1e6},
             {"gbit/s", 1e9},
             {"gb/sec", 1e9},
             {"g", 1e9},
             {"mib/s", mebibytes},
             {"mib/sec", mebibytes},
             {"m", mebibytes},
             {"gib/s", 1024 * mebibytes},
             {"%", 1}},
            "Mbit/s, Gbit/s, MiB/s, GiB/s or %",
            "bandwidth>=90%"};
  if (requirement.measure == Measure::rate)
    return {{{"mpps", 1e6}, {"/s", 1}}, "Mpps or /s", "rate>=10Mpps"};
  if (requirement.measure == Measure::messages) return {{{"", 1}}, "no unit", "messages>=1000"};
  return {{{"", 1}, {"%", 1}}, "% or no unit", "lost=0"};
}

void read_limit(Requirement& requirement, const std::string& text) {
  const Units units = units_for(requirement);
  for (const Unit& unit : units.each) {
    const auto limit = parse_scaled(text, {&unit, 1});
    if (!limit || *limit < 0) continue;
    requirement.limit = *limit;
    requirement.unit = text.substr(text.size() - unit.suffix.size());
    requirement.unit_factor = unit.factor;
    requirement.is_percent = unit.suffix == "%";
    // Gb/sec and GB/sec differ eightfold, and the letter case cannot be trusted to say which is
    // meant.
    if (!requirement.unit.starts_with("GB") || lower_case(requirement.unit) != "gb/sec") return;
  }
  refuse_word(text, fmt::format("is not a number from 0 up with {}", units.names), units.example);
}

}  // namespace

Requirement parse_requirement(std::string_view given) {
  std::string text(given);
  std::erase(text, ' ');
  const auto sign_at = text.find_first_of("<>=");
  if (sign_at == std::string::npos)
    refuse_word(given, "has no <, <=, =, >= or >, which the shell takes unless they are quoted",
                "p99<5us");
  Requirement requirement{.text = std::string(given), .name = lower_case(text.substr(0, sign_at))};
  read_measure(requirement);
  std::string rest = text.substr(sign_at);
  if (rest.starts_with("==")) rest.erase(0, 1);
  const auto* sign = std::ranges::find_if(
      relation_signs, [&](const auto& each) { return rest.starts_with(each.second); });
  requirement.relation = sign->first;
  read_limit(requirement, rest.substr(sign->second.size()));
  return requirement;
}

}  // namespace perftest
