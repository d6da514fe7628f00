#include "backend/fabric/fabric_loops.h"

#include "backend/fabric/fabric_queue.h"
#include "backend/fabric/idle_progress.h"
#include "engine/queue_loops.h"

namespace perftest {
namespace {

// A loop that has the provider to itself from the start of `run` to the end of `drain`.
class ExclusiveLoop final : public Loop {
 public:
  ExclusiveLoop(std::unique_ptr<Loop> loop, IdleProgress& idle, const Stop& stop)
      : loop_(std::move(loop)), idle_(&idle), stop_(&stop) {}

  void run(Ticks start) override {
    const Stop::LibraryCall call(*stop_);
    if (!pause_) pause_.emplace(*idle_);
    loop_->run(start);
  }

  void drain() override {
    const Stop::LibraryCall call(*stop_);
    if (!pause_) pause_.emplace(*idle_);
    loop_->drain();
    pause_.reset();
  }

  void finish() override {
    const Stop::LibraryCall call(*stop_);
    const IdleProgress::Pause pause(*idle_);
    loop_->finish();
  }

  void next_period() override { loop_->next_period(); }
  [[nodiscard]] SideCounts counts() const override { return loop_->counts(); }
  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override {
    return loop_->measurement(local, remote);
  }

 private:
  std::unique_ptr<Loop> loop_;
  IdleProgress* idle_;
  const Stop* stop_;
  std::optional<IdleProgress::Pause> pause_;
};

class EndpointLoops final : public FabricLoops {
 public:
  explicit EndpointLoops(EndpointSet& set) : set_(&set), loops_(set) {}

  void start() override {
    idle_.emplace([set = set_] { set->progress(); });
  }

  [[nodiscard]] std::unique_ptr<Loop> make_loop(const LoopContext& context,
                                                const StreamConfig& config) override {
    const Stop::LibraryCall call(*context.stop);
    const IdleProgress::Pause pause(idle_.value());
    return std::make_unique<ExclusiveLoop>(loops_.make_loop(context, config), *idle_,
                                           *context.stop);
  }

  void sleep(int descriptor, Duration longest) override { loops_.sleep(descriptor, longest); }

  [[nodiscard]] std::optional<std::uint64_t> receive_room() const override {
    const auto room = set_->quirks().receive_room;
    if (!room) return std::nullopt;
    return std::min(*room, set_->plan().queues.receive_depth);
  }

 private:
  EndpointSet* set_;
  QueueLoops<FabricQueue> loops_;
  std::optional<IdleProgress> idle_;
};

}  // namespace

std::unique_ptr<FabricLoops> make_fabric_loops(EndpointSet& set) {
  return std::make_unique<EndpointLoops>(set);
}

}  // namespace perftest
