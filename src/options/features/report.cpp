
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

Value counters() {
  return parsed(
      &Options::counters, "path,...", "",
      [](std::string_view input) { return std::optional(split(input, ',')); },
      [](const std::vector<std::string>& names) { return join(names, ","); });
}

void check_report(const Options& options) {
  const bool table = options.format.value_or(Format::table) == Format::table;
  if (options.one_figure) {
    refuse_if((options.one_figure == Figure::latency) != options.test.is_latency(),
              options.test.is_latency() ? "--output must be latency in a latency tool"
                                        : "--output must be bandwidth or message_rate here");
    refuse_if(!table, "--output and --format both say what to print", "give one of them");
  }
  refuse_if(options.details && options.format == Format::csv, "--details has no place in CSV",
            "--format json holds all of it");
  refuse_if((options.list_sorted || options.list_unsorted) && !table,
            "-H and -U list samples only with --format table");
  refuse_if(options.has("report-cycles") && !table,
            "--report-cycles (-C) is only for --format table", "JSON and CSV are in nanoseconds");
}

void plan_report(const Planning& planning) {
  if (!planning.is_measured()) return;
  const Options& options = planning.options;
  Output& output = planning.plan.output;
  output.format = options.format.value_or(Format::table);
  output.one_figure = options.one_figure;
  output.save_path = options.save_path;
  if (options.perftest_json)
    output.perftest_json_path = options.perftest_json_path.value_or("perftest_out.json");
  output.details = options.details;
  output.peak = !options.no_peak;
  output.list_sorted = options.list_sorted && !options.duration;
  output.list_unsorted = options.list_unsorted && !options.duration;
  output.both_directions =
      options.report_both && options.bidirectional && !options.all_sizes && !options.endless;
  output.cpu_use = options.cpu_use && options.duration;
  output.counters = options.counters.value_or(std::vector<std::string>());
  output.interval = options.interval;
  planning.stream.workload.keeps_samples = output.list_sorted || output.list_unsorted;

  note_no_effect(planning, options.report_both && options.bidirectional && !output.both_directions,
                 "--report-both",
                 "with -a or --run_infinitely, but --format json has each direction");
  note_no_effect(planning, options.cpu_use && !options.duration, "--cpu_util",
                 "without --duration (-D)");
  planning.note(options.duration && (options.list_sorted || options.list_unsorted),
                "-H and -U list nothing in a timed run, but --details draws its histogram");
  planning.note(options.interval && planning.stream.role.passive(),
                "--interval prints nothing on this side, which runs no loop");
}

void finish_report(const Planning& planning) {
  if (planning.plan.output.cycles && !planning.capabilities.has_cycle_counter)
    throw Error("--report-cycles (-C) cannot run", "this machine has no steady cycle counter");
}

}  // namespace

// clang-format off
Feature report_feature() {
  return {.title = "Report", .options = {
    {.name = "format", .value = choice(&Options::format, format_names),
     .setting = {"output.format", +[](const Plan& plan) { return json_of(name_in(format_names, plan.output.format)); }, incidental},
     .help = "What to print (default table)"},
    {.name = "save", .value = text(&Options::save_path, "file"),
     .setting = {"output.save", &Output::save_path, incidental},
     .help = "Also write the whole result to this file, as JSON"},
    {.name = "details", .value = flag(&Options::details),
     .setting = {"output.details", &Output::details, incidental},
     .help = "After the table: counts and loss, and for latency the percentiles and a histogram",
     .raw_help = "After the table: loss, stray frames, percentiles, and each flow, the worst first"},
    {.name = "interval", .value = seconds(&Options::interval, std::chrono::milliseconds(10)),
     .tools = measuring,
     .help = "Print the rate, and any percentiles, this often during the run"},
    {.name = "output", .value = choice(&Options::one_figure, figure_names),
     .setting = {"output.figure", +[](const Plan& plan) { return json_of(plan.output.one_figure ? Json(name_in(figure_names, *plan.output.one_figure)) : Json()); }, incidental},
     .help = "Print only this figure, one number for each result"},
    {.name = "report_gbits", .value = flag(&Output::gigabits), .tools = bandwidth,
     .elsewhere = Elsewhere::accepted,
     .setting = {"output.gigabits", {}, incidental},
     .help = "Report in Gbit/s (10^9) instead of MiB/s (2^20)"},
    {.name = "noPeak", .letter = 'N', .value = flag(&Options::no_peak), .tools = bandwidth,
     .setting = {"output.peak", &Output::peak, incidental},
     .help = "Print 0.00 for the peak"},
    {.name = "report-cycles", .letter = 'C', .value = flag(&Output::cycles), .tools = latency,
     .setting = {"output.cycles", {}, incidental},
     .help = "Report in ticks of the cycle counter instead of microseconds"},
    {.name = "report-histogram", .letter = 'H', .value = flag(&Options::list_sorted),
     .tools = latency,
     .setting = {"output.list_sorted", &Output::list_sorted, incidental},
     .help = "List the samples, sorted"},
    {.name = "report-unsorted", .letter = 'U', .value = flag(&Options::list_unsorted),
     .tools = latency,
     .setting = {"output.list_unsorted", &Output::list_unsorted, incidental},
     .help = "List the samples in time order"},
    {.name = "out_json", .value = flag(&Options::perftest_json),
     .setting = {"output.out_json", &Output::perftest_json_path, incidental},
     .help = "Also write the last row to a file, in perftest's JSON"},
    {.name = "out_json_file", .value = text(&Options::perftest_json_path, "file"),
     .help = "The file for --out_json (default perftest_out.json)"},
    {.name = "CPU-freq", .letter = 'F', .value = flag(),
     .help = "Has no effect: the clock does not depend on the CPU's frequency"},
    {.name = "report-both", .value = flag(&Options::report_both), .tools = bandwidth,
     .elsewhere = Elsewhere::accepted,
     .help = "With -b, also show each direction"},
    {.name = "report-counters", .letter = 'W', .value = counters(), .tools = verbs,
     .level = Level::real_kernel,
     .help = "After each row, the change in these counters of the port, such as hw_counters/out_of_buffer"},
    {.name = "cpu_util", .value = flag(&Options::cpu_use),
     .help = "With -D, add a column for the whole machine's CPU use"},
  }, .check = check_report, .plan = plan_report, .finish = finish_report};
}
// clang-format on

}  // namespace perftest
