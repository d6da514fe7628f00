#include "host/pci_tree.h"
#include "result/findings.h"
#include "unit/support.h"

namespace perftest {
namespace {

TEST(PciAddress, IsReadInEverySpelling) {
  for (const char* text : {"0000:3b:00.0", "00000000:3B:00.0", "3b:00.0", "0:3B:0", "3b:00"})
    EXPECT_EQ(read_pci_address(text), "0000:3b:00.0") << text;
  for (const char* text : {"", "3b", "3b:20.0", "3b:00.8", "0:0:3b:00.0", "3g:00.0", "3b:00.0 "})
    EXPECT_EQ(read_pci_address(text), std::nullopt) << text;
}

TEST(GpuPlan, ABareUseCudaIsGpuZeroAndTakesNoHost) {
  EXPECT_EQ(options_of("ib_write_bw --use_cuda 192.0.2.1").host, "192.0.2.1");
  EXPECT_EQ(stream_of("ib_write_bw far --use_cuda").memory.gpu.value().index, 0U);
  EXPECT_EQ(stream_of("ib_write_bw --use_cuda 3 far").memory.gpu.value().index, 3U);
  EXPECT_EQ(stream_of("ib_write_bw --use_cuda auto").memory.gpu.value().index, std::nullopt);
  EXPECT_TRUE(stream_of("ib_write_bw --use_cuda_pcie_mapping --use_cuda_dmabuf --use_cuda=1")
                  .memory.gpu.value()
                  .pcie_mapping);
}

TEST(GpuPlan, TheCpuIsKeptOffTheBuffer) {
  EXPECT_EQ(stream_of("ib_send_lat --use_rocm 0").queues.inline_bytes, 0U);
  EXPECT_TRUE(stream_of("ib_write_lat --use_opencl 0").workload.immediate);
  EXPECT_THAT(refusal([] { return plan_of("ib_send_lat --use_cuda 0 -I 64"); }),
              HasSubstr("--inline_size"));
}

TEST(GpuFinding, NeedsAPathThroughTheCpu) {
  EXPECT_THAT(findings_in({.gpu_index = 1}, {}), testing::IsEmpty());
  EXPECT_THAT(findings_in({.gpu_index = 1, .gpu_path = 1}, {}), testing::IsEmpty());
  EXPECT_THAT(
      findings_in({.gpu_index = 1, .gpu_path = 2, .nearest_gpu_index = 0, .nearest_gpu_path = 2},
                  {})
          .at(0)
          .evidence,
      HasSubstr("through the CPU, and no visible GPU is nearer"));
}

}  // namespace
}  // namespace perftest
