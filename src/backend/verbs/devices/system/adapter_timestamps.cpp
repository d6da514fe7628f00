#include "backend/verbs/devices/system/adapter_timestamps.h"

#include "util/error.h"

namespace perftest {
namespace {

class AdapterTimestamps final : public CompletionTimestamps {
 public:
  AdapterTimestamps(ibv_context* context, const ibv_device_attr_ex& attributes)
      : context_(context),
        mask_(attributes.completion_timestamp_mask),
        hertz_(1e3 * static_cast<double>(attributes.hca_core_clock)) {}

  int poll(ibv_cq* plain, ibv_wc& completion) override {
    auto* cq = reinterpret_cast<ibv_cq_ex*>(plain);
    ibv_poll_cq_attr attributes{};
    if (const int code = ibv_start_poll(cq, &attributes); code != 0) return code == ENOENT ? 0 : -1;
    completion = {.wr_id = cq->wr_id,
                  .status = cq->status,
                  .vendor_err = ibv_wc_read_vendor_err(cq),
                  .qp_num = ibv_wc_read_qp_num(cq)};
    if (cq->status == IBV_WC_SUCCESS) {
      completion.byte_len = ibv_wc_read_byte_len(cq);
      completion.wc_flags = ibv_wc_read_wc_flags(cq);
      if ((completion.wc_flags & IBV_WC_WITH_IMM) != 0)
        completion.imm_data = ibv_wc_read_imm_data(cq);
      stamp_ = ibv_wc_read_completion_ts(cq);
    }
    ibv_end_poll(cq);
    return 1;
  }

  // Providers return the raw cycle count in the nanoseconds field.
  double age() override {
    ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    if (const int code = ibv_query_rt_values_ex(context_, &values); code != 0)
      throw system_failure("cannot read the adapter's clock", code);
    const auto now = (static_cast<std::uint64_t>(values.raw_clock.tv_sec) * 1'000'000'000) +
                     static_cast<std::uint64_t>(values.raw_clock.tv_nsec);
    return static_cast<double>((now - stamp_) & mask_) / hertz_;
  }

 private:
  ibv_context* context_;
  std::uint64_t mask_;
  double hertz_;
  std::uint64_t stamp_ = 0;
};

}  // namespace

std::unique_ptr<CompletionTimestamps> adapter_timestamps(ibv_context* context) {
  ibv_device_attr_ex attributes{};
  ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  if (ibv_query_device_ex(context, nullptr, &attributes) != 0 ||
      attributes.completion_timestamp_mask == 0 || attributes.hca_core_clock == 0 ||
      ibv_query_rt_values_ex(context, &values) != 0)
    return nullptr;
  return std::make_unique<AdapterTimestamps>(context, attributes);
}

}  // namespace perftest
