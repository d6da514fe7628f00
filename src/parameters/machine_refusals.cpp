#include "parameters/machine_refusals.h"

#include <fmt/format.h>

#include "base/error.h"
#include "parameters/refusals.h"

namespace perftest {
namespace {

void refuse_impossible_validation(const Request& request) {
  if (!request.data_validation) return;
  const auto refuse_with = [](bool typed, const char* option) {
    if (typed) throw Error(fmt::format("--data_validation cannot run with {}", option));
  };
  refuse_with(request.transport.value_or(Transport::rc) != Transport::rc,
              "a --connection (-c) other than RC");
  refuse_with(request.send_depth.value_or(32) < 32, "a --tx-depth (-t) below 32");
  refuse_with(request.all_sizes, "--all (-a)");
  refuse_with(request.post_list > 1, "--post_list (-l)");
  refuse_with(request.for_ever, "--run_infinitely");
  refuse_with(request.mr_per_qp, "--mr_per_qp");
  refuse_with(request.null_mr, "--use-null-mr");
  refuse_with(request.payload_path.has_value(), "--payload_file_path");
  refuse_with(request.gpu_touches_for_ever.has_value(), "--gpu_touch");
}

}  // namespace

void refuse_impossible_machine(const Request& request) {
  refuse_if(request.cores && request.numa_node, "--pin_cores cannot run with --numa_node",
            "give one of them");
  refuse_if(request.mapped_file && request.huge_pages, "--mmap cannot run with --use_hugepages");
  refuse_if(request.null_mr && request.test.is_ping_pong(),
            "--use-null-mr cannot run in ib_write_lat", "its pings are numbered in memory");
  refuse_if(request.null_mr && request.inline_bytes > 0,
            "--use-null-mr cannot run with --inline_size (-I)");
  refuse_if(request.hinted_cpu.has_value() != request.hinted_memory_is_persistent.has_value() ||
                (request.hinted_cpu && !request.processing_hint),
            "--tph_mem and --cpu_id each need the other, and --ph");
  refuse_impossible_gpu(request);
  refuse_impossible_validation(request);
}

}  // namespace perftest
