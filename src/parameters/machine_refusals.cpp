#include "parameters/machine_refusals.h"

#include <fmt/format.h>

#include "parameters/refusals.h"
#include "util/error.h"

namespace perftest {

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
}

}  // namespace perftest
