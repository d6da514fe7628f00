#include "parameters/machine_refusals.h"

#include <fmt/format.h>

#include "parameters/refusals.h"
#include "util/error.h"

namespace perftest {
namespace {

void refuse_impossible_validation(const Options& options) {
  if (!options.data_validation) return;
  const auto refuse_with = [](bool typed, const char* option) {
    if (typed) throw Error(fmt::format("--data_validation cannot run with {}", option));
  };
  refuse_with(options.transport.value_or(Transport::rc) != Transport::rc,
              "a --connection (-c) other than RC");
  refuse_with(options.send_depth.value_or(32) < 32, "a --tx-depth (-t) below 32");
  refuse_with(options.all_sizes, "--all (-a)");
  refuse_with(options.post_list > 1, "--post_list (-l)");
  refuse_with(options.endless, "--run_infinitely");
  refuse_with(options.mr_per_qp, "--mr_per_qp");
  refuse_with(options.null_mr, "--use-null-mr");
  refuse_with(options.payload_path.has_value(), "--payload_file_path");
  refuse_with(options.gpu_touch_is_endless.has_value(), "--gpu_touch");
}

}  // namespace

void refuse_impossible_machine(const Options& options) {
  refuse_if(options.cores && options.numa_node, "--pin_cores cannot run with --numa_node",
            "give one of them");
  refuse_if(options.mapped_file && options.huge_pages, "--mmap cannot run with --use_hugepages");
  refuse_if(options.null_mr && options.test.is_ping_pong(),
            "--use-null-mr cannot run in ib_write_lat", "its pings are numbered in memory");
  refuse_if(options.null_mr && options.inline_bytes > 0,
            "--use-null-mr cannot run with --inline_size (-I)");
  refuse_if(options.hinted_cpu.has_value() != options.hinted_memory_is_persistent.has_value() ||
                (options.hinted_cpu && !options.processing_hint),
            "--tph_mem and --cpu_id each need the other, and --ph");
  refuse_impossible_gpu(options);
  refuse_impossible_validation(options);
}

}  // namespace perftest
