#pragma once

#include "parameters/plan.h"

namespace perftest {

// Each throws for a plan that is sound in itself.

void refuse_beyond_device(const Plan& plan, const Capabilities& capabilities);
void refuse_beyond_perftest(const Plan& plan);
void refuse_beyond_gpu(const Plan& plan, const std::optional<Offer>& peer);

}  // namespace perftest
