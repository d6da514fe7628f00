// The only program that links MPI.

// NOLINTBEGIN(*-casting): MPI's handles are macros
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <set>
#include <string_view>
#include <thread>
#include <utility>

#include "commands/cluster/cluster_command.h"
#include "host/hwloc_topology.h"
#include "workload/defaults.h"
#include "workload/fabric.h"

namespace perftest {
namespace {

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(bool tests_libfabric) {
    // MPI uses no RDMA, unless the user says otherwise.
    for (const auto& [name, value] :
         {std::pair{"OMPI_MCA_pml", "ob1"},
          {"OMPI_MCA_btl", "^openib,ofi,uct,usnic"},
          {"OMPI_MCA_coll", "^hcoll,ucc"},
          {"OMPI_MCA_osc", "^ucx"},
          {"UCX_TLS", "tcp,sm,self"},
          // An MPI on libfabric starts the library before the test can set this.
          {"FI_EFA_ENABLE_SHM_TRANSFER", "0"}})
      setenv(name, value, 0);
    // The test shares the library with MPI, so this would hide its own provider.
    if (!tests_libfabric) setenv("FI_PROVIDER", "tcp", 0);
    keep_gpu_plugins_out();
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank_);
    MPI_Comm_free(&host);
  }
  ~MpiCommunicator() override = default;

  // MPI waits here for every rank, and one may have frozen since the verdict.
  void finish(int status) {
    poll_peer();
    std::thread([status, wait = (2 * timeout_) + (size_ * std::chrono::milliseconds(50))] {
      std::this_thread::sleep_for(wait);
      _exit(status);
    }).detach();
    MPI_Finalize();
  }

  void watch(std::chrono::nanoseconds timeout, FrozenRanks report) override {
    timeout_ = timeout;
    report_ = std::move(report);
  }

  void poll_peer() override {
    while (const auto asker = take(question)) tell(*asker, answer);
    while (const auto other = take(answer)) unheard_.erase(static_cast<std::uint32_t>(*other));
  }

  // Rank 0 has the results, so it ends the job. Any other rank just stops answering it.
  void report_stuck() override {
    if (rank_ == 0) end_job({0});
    for (;;) pause();
  }

  [[nodiscard]] std::uint32_t rank() const override { return static_cast<std::uint32_t>(rank_); }
  [[nodiscard]] std::uint32_t size() const override { return static_cast<std::uint32_t>(size_); }
  [[nodiscard]] std::uint32_t local_rank() const override {
    return static_cast<std::uint32_t>(local_rank_);
  }

  void barrier() override {
    MPI_Ibarrier(MPI_COMM_WORLD, &request_);
    sleep_until_done();
  }

  std::string broadcast(std::string text) override {
    auto length = static_cast<int>(text.size());
    MPI_Ibcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD, &request_);
    sleep_until_done();
    text.resize(static_cast<std::size_t>(length));
    MPI_Ibcast(text.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD, &request_);
    sleep_until_done();
    return text;
  }

  std::vector<std::string> gather(const std::string& text) override {
    const auto length = static_cast<int>(text.size());
    std::vector<int> lengths(rank_ == 0 ? size() : 0);
    MPI_Igather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, 0, MPI_COMM_WORLD, &request_);
    sleep_until_done();
    std::vector<int> starts(lengths.size() + 1);
    std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
    std::string all(static_cast<std::size_t>(starts.back()), ' ');
    MPI_Igatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR,
                 0, MPI_COMM_WORLD, &request_);
    sleep_until_done();
    std::vector<std::string> each;
    each.reserve(lengths.size());
    for (std::size_t index = 0; index < lengths.size(); ++index)
      each.emplace_back(all.begin() + starts[index], all.begin() + starts[index + 1]);
    return each;
  }

 private:
  static constexpr int question = 1;
  static constexpr int answer = 2;

  // Sends an empty message without blocking.
  static void tell(int rank, int tag) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_CHAR, rank, tag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }
  static std::optional<int> take(int tag) {
    int has_come = 0;
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &has_come, &status);
    if (has_come == 0) return std::nullopt;
    MPI_Recv(nullptr, 0, MPI_CHAR, status.MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return status.MPI_SOURCE;
  }

  void end_job(const std::vector<std::uint32_t>& frozen) const {
    if (report_) report_(frozen);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }

  // Ends the job if a rank has not answered the last liveness check, and otherwise checks again.
  void check_for_frozen_ranks() {
    if (!unheard_.empty()) end_job({unheard_.begin(), unheard_.end()});
    for (int other = rank_ == 0 ? 1 : 0; other < (rank_ == 0 ? size_ : 1); ++other) {
      unheard_.insert(static_cast<std::uint32_t>(other));
      tell(other, question);
    }
  }

  // MPI's own waits spin, on a core that traffic may need.
  void sleep_until_done() {
    using std::chrono::microseconds;
    // The others give rank 0 longer, and each a little more, so that only one of them reports.
    const auto between_calls =
        rank_ == 0 ? timeout_
                   : (timeout_ * 3 / 2) + (std::min(rank_, 20) * std::chrono::milliseconds(250));
    std::chrono::nanoseconds waited{};
    auto looked_at = std::chrono::steady_clock::now();
    int is_done = 0;
    for (microseconds nap(20); MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE), is_done == 0;
         nap = std::min(nap * 5 / 4, microseconds(1000))) {
      std::this_thread::sleep_for(nap);
      poll_peer();
      // A pause of this process is not held against the others.
      const auto now = std::chrono::steady_clock::now();
      waited += std::min<std::chrono::nanoseconds>(now - std::exchange(looked_at, now),
                                                   std::chrono::milliseconds(100));
      if (waited < between_calls) continue;
      waited = {};
      check_for_frozen_ranks();
    }
    unheard_.clear();
  }

  std::chrono::nanoseconds timeout_ = perftest::defaults::timeout;
  FrozenRanks report_;
  std::set<std::uint32_t> unheard_;

  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace
}  // namespace perftest
// NOLINTEND(*-casting)

int main(int argc, char** argv) {
  perftest::MpiCommunicator communicator(std::any_of(argv, argv + argc, [](std::string_view word) {
    return word.find(perftest::FabricName::prefix) != std::string_view::npos;
  }));
  const int status = perftest::cluster_command(communicator, argc, argv);
  communicator.finish(status);
  return status;
}
