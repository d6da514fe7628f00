#include "output/table/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "output/table/figures.h"
#include "output/table/frame_boxes.h"
#include "output/table/heading.h"
#include "output/table/load_text.h"
#include "output/table/search_text.h"

namespace perftest {
namespace {

std::string table_rule() { return std::string(87, '-') + '\n'; }
std::string results_rule(const Plan& plan) {
  return plan.measured().workload.per_port ? std::string(163, '-') + '\n' : table_rule();
}

// C's "%#0*x", which gives a zero no prefix.
std::string hexadecimal(std::uint64_t value, int width) {
  return value == 0 ? fmt::format("{:0{}}", 0, width) : fmt::format("{:#0{}x}", value, width);
}

std::string address_lines(std::string_view whose, const QpAddress& qp_address, const Plan& plan) {
  const Workload& workload = plan.measured().workload;
  const Verb verb = plan.control.over_cm || workload.immediate ? Verb::send : workload.test.verb;
  std::string text =
      fmt::format(" {} address: LID {} QPN {} PSN {}", whose, hexadecimal(qp_address.lid, 4),
                  hexadecimal(qp_address.qp_number, 6), hexadecimal(qp_address.psn, 6));
  if (verb == Verb::read) text += " OUT " + hexadecimal(qp_address.outstanding_reads, 4);
  if (verb == Verb::read || verb == Verb::write)
    text += fmt::format(" RKey {} VAddr {}", hexadecimal(qp_address.rkey, 8),
                        hexadecimal(qp_address.address, 16));
  if (workload.transport == Transport::xrc ||
      (workload.transport == Transport::dc && !plan.control.over_cm))
    text += " SRQn " + hexadecimal(qp_address.srq_number, 8);
  if (qp_address.gid) {
    std::string_view before =
        workload.multicast && qp_address.qp_number == QpAddress::largest_number ? "\n MGID: "
                                                                                : "\n GID: ";
    for (const unsigned byte : *qp_address.gid)
      text += fmt::format("{}{:02}", std::exchange(before, ":"), byte);
  }
  return text + '\n';
}

std::string rules_heading(const Plan& plan) {
  const std::string_view unit = latency_unit(plan.output);
  if (plan.measured().workload.timing)
    return fmt::format(" #flows\t\tfs_avg_time[{}]    \tfps[flow per sec]\n", unit);
  return fmt::format(
      " #flows\tfs_min_time[{0}]\tfs_max_time[{0}]\tfs_typical_time[{0}]\tfs_avg_time[{0}]\tfps["
      "flow per sec]\n",
      unit);
}

std::string column_names(const Plan& plan) {
  const std::string_view unit = bandwidth_unit(plan.output.gigabits);
  if (plan.measured().workload.test.metric == Metric::rule_rate) return rules_heading(plan);
  if (plan.measured().workload.searches()) return search_heading(plan.output);
  if (!plan.measured().workload.loads.empty()) return load_heading(plan.output);
  if (!plan.measured().workload.test.is_latency())
    return fmt::format(" #bytes{1}#iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]\n",
                       unit, shows_service_level(plan) ? "    #sl      " : "     ");
  if (plan.measured().workload.timing)
    return fmt::format(" #bytes        #iterations       t_avg[{}]    tps average\n",
                       latency_unit(plan.output));
  return fmt::format(
      " #bytes #iterations    t_min[{0}]    t_max[{0}]  t_typical[{0}]    t_avg[{0}]    "
      "t_stdev[{0}]   99% percentile[{0}]   99.9% percentile[{0}] \n",
      latency_unit(plan.output));
}

std::string heading(const Plan& plan) {
  std::string text = column_names(plan);
  text.pop_back();
  if (plan.measured().workload.per_port)
    text +=
        fmt::format("   BW Port1[{0}]   MsgRate Port1[Mpps]   BW Port2[{0}]   MsgRate Port2[Mpps]",
                    bandwidth_unit(plan.output.gigabits));
  return text + (plan.output.cpu_use ? "    CPU_Util[%]\n" : "\n");
}

std::string bandwidth_line(const Plan& plan, const Measurement& row) {
  const BandwidthFigures figures(row, plan.output);
  if (shows_service_level(plan))
    return fmt::format(
        " {:<7}    {}           {}           {:<7.2f}            {:<7.2f}                  "
        "{:<7.6f}\n\n",
        row.size_bytes, plan.measured().path.service_level, row.messages, figures.peak,
        figures.average, figures.mpps);
  if (plan.measured().workload.per_port) {
    const double second = row.second_port_share.value_or(0);
    const double first = row.second_port_share ? 1 - second : 0;
    return fmt::format(
        " {:<7}    {:<10}     {:<7.2f}            {:<7.2f}\t\t   {:<7.6f}        {:<7.2f}          "
        "  {:<7.6f}              {:<7.2f}            {:<7.6f}\n",
        row.size_bytes, row.messages, figures.peak, figures.average, figures.mpps,
        figures.average * first, figures.mpps * first, figures.average * second,
        figures.mpps * second);
  }
  if (figures.needs_more_digits)
    return fmt::format(" {:<7}    {}           {:<7.6f}            {:<7.6f}            {:<7.6f}\n",
                       row.size_bytes, row.messages, figures.peak, figures.average, figures.mpps);
  return fmt::format(" {:<7}    {:<10}       {:<7.2f}            {:<7.2f}\t\t     {:<7.6f}\n",
                     row.size_bytes, row.messages, figures.peak, figures.average, figures.mpps);
}

std::string latency_line(const Plan& plan, const Measurement& row, const Latency& latency) {
  if (row.load) return load_line(row, plan.output);
  const auto [min, max, typical, mean, deviation, at_99, at_99_9] =
      latency_columns(latency, plan.output);
  if (plan.measured().workload.test.metric == Metric::rule_rate) {
    const double rate = row.messages_per_second.value_or(0);
    if (plan.measured().workload.timing)
      return fmt::format("{}               {:<7.2f}\t\t{:<7.2f}\n", row.messages, mean, rate);
    return fmt::format(
        "{}          {:<7.2f}        \t\t{:<7.2f}      \t{:<7.2f}  \t       \t\t{:<7.2f}     "
        "\t{:<7.2f}\n",
        row.messages, min, max, typical, mean, rate);
  }
  if (plan.measured().workload.timing)
    return fmt::format(" {:<7}       {}            {:<7.2f}        {:<7.2f}\n", row.size_bytes,
                       row.messages, mean, row.messages_per_second.value_or(0));
  return fmt::format(
      " {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     "
      "\t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}\n",
      row.size_bytes, row.messages, min, max, typical, mean, deviation, at_99, at_99_9);
}

std::string line_for(const Plan& plan, const Measurement& row) {
  if (row.search) return search_line(row, plan);
  std::string text =
      row.latency ? latency_line(plan, row, *row.latency) : bandwidth_line(plan, row);
  if (plan.output.cpu_use)
    text.insert(text.size() - 1, fmt::format("\t    {:<3.2f}", row.cpu_percent.value_or(0)));
  return text;
}

std::string one_direction(const Plan& plan, const Measurement& both, const MeasuredSpan& span,
                          std::string_view whose) {
  const Measurement row{.size_bytes = both.size_bytes,
                        .mean_size_bytes = both.mean_size_bytes,
                        .messages = span.messages,
                        .messages_per_second = span.per_second(),
                        .peak_messages_per_second = span.peak_per_second,
                        .second_port_share = span.second_port_share,
                        .cpu_percent = both.cpu_percent};
  const std::string rule = table_rule();
  return fmt::format("{0}\n {1} results:{2}\n{0}{3}{4}", rule, whose,
                     plan.measured().workload.test.verb == Verb::atomic ? "" : " ", heading(plan),
                     line_for(plan, row));
}

void list_samples(std::span<const std::uint64_t> gaps, const Latency& latency, const Output& output,
                  const Sink& sink) {
  std::string text = fmt::format("#, {}\n", latency_unit(output));
  std::uint64_t number = 0;
  for (const std::uint64_t gap : gaps) {
    fmt::format_to(std::back_inserter(text), "{}, {:g}\n", ++number,
                   in_latency_unit(latency, static_cast<double>(gap), output));
    if (text.size() > 64 * kibibyte) sink(std::exchange(text, {}));
  }
  sink(text);
}

}  // namespace

std::string waiting_box() {
  return fmt::format("\n{0}\n* Waiting for client to connect... *\n{0}\n", std::string(36, '*'));
}

std::optional<std::string> software_table_notice(const Plan& plan) {
  if (plan.measured().workload.test.metric != Metric::rule_rate ||
      !plan.measured().raw->has_software_rules)
    return std::nullopt;
  return "On AF_PACKET this times a software table, not an adapter's";
}

void write_opening(const Plan& plan, const Setup& setup, const Sink& sink) {
  std::string text = table_rule() + std::string(20, ' ') + title_of(plan) + '\n';
  for (const HeadingLine& setting : heading_lines(plan, setup))
    if (!setting.label.empty())
      text.append(setting.label).append(setting.value).append(setting.ending);
  if (const auto notice = software_table_notice(plan)) text += ' ' + *notice + '\n';
  text += table_rule();
  if (plan.measured().raw) {
    sink(std::exchange(text, {}));
    write_boxes(plan, sink);
  } else if (setup.fabric) {
    for (const std::string& name : setup.fabric->local) text += " local address: " + name + '\n';
    for (const std::string& name : setup.fabric->remote) text += " remote address: " + name + '\n';
  } else {
    for (const QpAddress& qp_address : setup.local)
      text += address_lines("local", qp_address, plan);
    for (const QpAddress& qp_address : setup.remote)
      text += address_lines("remote", qp_address, plan);
  }
  if (plan.measured().raw || plan.measured().has_figures())
    text += results_rule(plan) + heading(plan);
  sink(text);
}

std::string table_closing(const Plan& plan, std::span<const Measurement> rows) {
  std::string text;
  if (plan.output.both_directions && !rows.empty() && rows.back().outward) {
    const Measurement& row = rows.back();
    text = one_direction(plan, row, *row.outward, "Local") +
           one_direction(plan, row, *row.inward, "Remote");
  }
  return text + results_rule(plan);
}

void write_row(const Plan& plan, const Measurement& row, const Sink& sink) {
  const Output& output = plan.output;
  if (plan.measured().workload.test.is_latency() && !row.latency) return;

  if (row.latency && (output.list_sorted || output.list_unsorted)) {
    if (output.list_unsorted) list_samples(row.latency->kept, *row.latency, output, sink);
    if (output.list_sorted) {
      auto sorted = row.latency->kept;
      std::ranges::sort(sorted);
      list_samples(sorted, *row.latency, output, sink);
    }
    if (!output.one_figure) sink(table_rule() + heading(plan));
  }
  if (output.one_figure)
    sink(fmt::format("{:f}\n", one_figure(row, output)));
  else
    sink(line_for(plan, row) + row_additions(row, output));
  for (const auto& [name, change] : row.counters) sink(fmt::format("\t{}={}\n", name, change));
  if (!row.counters.empty()) sink("\n");
}

}  // namespace perftest
