#pragma once

#include <functional>

#include "commands/cluster/communicator.h"
#include "options/options.h"
#include "result/cluster/faults.h"

namespace perftest {

// One rank's part in a cluster run. Every rank makes each call, but only rank 0's arguments count,
// and only rank 0 gets the results.
class Participant {
 public:
  // Each rank picks an adapter, checks that it opens, and takes a share of the cores near it.
  Participant(Communicator& communicator, Options options);

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  // Throws if the pattern's hub may not open enough descriptors.
  void require_descriptors(const ClusterRules& rules) const;
  // Returns nothing on every rank if rank 0 passes no pairs.
  std::optional<std::vector<PairResult>> run_round(const std::optional<std::vector<Pair>>& wanted);

 private:
  [[nodiscard]] Member take_adapter(const std::string& host, std::vector<unsigned>& cores);

  void check_names();
  // How long one step may take before this rank counts as stuck.
  [[nodiscard]] Duration timeout() const;
  // Runs the job on a thread of its own, so that this rank goes on answering the others.
  void await(const std::function<void()>& job);

  Communicator* communicator_;
  Options options_;
  std::size_t adapters_ = 0;  // This counts the host's adapters, unless -d named them.
  std::vector<Member> members_;
  std::vector<std::uint64_t> descriptor_limits_;

  std::vector<std::string> addresses_;
};

}  // namespace perftest
