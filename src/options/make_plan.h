#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/options.h"
#include "workload/offer.h"

namespace perftest {

// Applies every default, adjustment and refusal. Without a peer, it checks this side's command line
// alone.
[[nodiscard]] Plan make_plan(const Options& given, Side side, const Capabilities& capabilities,
                             const std::optional<Offer>& peer);

// Before it has a plan, each side sends this to the other.
[[nodiscard]] Offer make_offer(const Options& options, const Capabilities& capabilities);

// The options with the peer's shared ones added. Throws where the two sides differ.
[[nodiscard]] Options merge(Options options, Side side, const Offer& peer);

// Returns the client's best kind of GID that the server also has. Throws if they share none.
[[nodiscard]] std::optional<GidChoice> agree_on_gid(const Capabilities& capabilities, Side side,
                                                    const Offer& own, const Offer& peer);

// This reads the options directly, because the GPU is opened before there is a plan.
[[nodiscard]] std::optional<GpuPlan> gpu_asked_for(const GpuOptions& options);

// Refuses --realtime where it would leave no CPU for the watchdog, or for the peer on this host.
void refuse_starvation(const Plan& plan, std::uint32_t cpus, bool shares_host);

// True if runs that differ only in this member of their "plan" are repeats of one test.
[[nodiscard]] bool is_incidental_setting(std::string_view key);

// Gives a bare --use_cuda the GPU number 0, as perftest 5.6 takes it.
[[nodiscard]] std::vector<std::string> with_gpu_named(std::vector<std::string> words);

}  // namespace perftest
