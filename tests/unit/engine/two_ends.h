#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/queue_loops.h"
#include "result/fields.h"
#include "run/evidence_log.h"
#include "run/measurement_context.h"
#include "unit/engine/fake_queue.h"
#include "unit/support.h"

namespace perftest {

// Runs both ends of a command line over a `FakeLink`, and judges the result as a real run would.
// The control connection is instant.
class TwoEnds : public testing::Test {
 protected:
  struct End {
    Plan whole_plan;
    StreamPlan plan;
    Stop stop;
    Progress progress;
    Series series{ScriptedTime::rate};
    SideCounts counts;
    std::vector<Measurement> results;
    std::string failure;  // This is the error of its loop, or else of its verdict.

    [[nodiscard]] const Measurement& result() const { return results.at(0); }
  };
  using MakeLoops = std::function<std::unique_ptr<LoopSource>(const StreamPlan&)>;

  void run(const std::string& line, const std::string& server_line = {}) {
    plan(line, server_line);
    run_with([this](const StreamPlan& own) -> std::unique_ptr<LoopSource> {
      if (link.needs_progress)
        return std::make_unique<QueueLoops<ManualProgressQueue>>(link, own.role.side);
      return std::make_unique<QueueLoops<FakeQueue>>(link, own.role.side);
    });
  }

  // By default the server has the client's options.
  void plan(const std::string& line, const std::string& server_line = {}) {
    const Options asked = options_of(line);
    const Options served = options_of(server_line.empty() ? line : server_line);
    Offer from_client = make_offer(asked, capabilities);
    Offer from_server = make_offer(served, capabilities);
    // Raw ends have no control connection, and so each plans with its own offer.
    if (asked.test.raw) {
      std::swap(from_client, from_server);
      from_client.kind = from_server.kind = PeerKind::unknown;
    }
    client.whole_plan = make_plan(asked, Side::client, capabilities, from_server);
    server.whole_plan = make_plan(served, Side::server, capabilities, from_client);
    client.plan = client.whole_plan.measured();
    server.plan = server.whole_plan.measured();
    link.is_reliable = client.plan.workload.reliable();
    link.allocate(client.plan);
    link.allocate(server.plan);
  }

  void run_with(const MakeLoops& make) {
    const std::unique_ptr<LoopSource> client_loops = make(client.plan);
    const std::unique_ptr<LoopSource> server_loops = make(server.plan);
    const WaitPolicy client_wait = wait_policy(client);
    const WaitPolicy server_wait = wait_policy(server);
    const Workload& workload = client.plan.workload;
    for (std::uint32_t size = 0; size < workload.sizes.size() && !client.stop.raised(); ++size) {
      const auto client_loop = prepare(client, *client_loops, client_wait, size);
      const auto server_loop = prepare(server, *server_loops, server_wait, size);
      carry_credits();
      const Ticks start = link.time.now();
      link.time.run([&] { run_loop(*client_loop, start, client, server); },
                    [&] { run_loop(*server_loop, start, server, client); });
      measure(*client_loop, client, server, size);
      measure(*server_loop, server, client, size);
    }
    judge(client);
    judge(server);
  }

  [[nodiscard]] FakeAdapter& sender() { return link.adapter(Side::client); }
  [[nodiscard]] FakeAdapter& receiver() { return link.adapter(Side::server); }

  void set_fate(Side side, Fate fate, const std::function<bool(std::uint64_t)>& is_chosen) {
    link.fate = [=](Side from, std::uint64_t number) {
      return from == side && is_chosen(number) ? fate : Fate::delivered;
    };
  }
  void set_fate(Side side, Fate fate, std::uint64_t victim) {
    set_fate(side, fate, [=](std::uint64_t number) { return number == victim; });
  }

  FakeLink link;
  Capabilities capabilities;
  End client;
  End server;

 private:
  [[nodiscard]] bool has_control() const { return client.plan.role.peer != PeerKind::unknown; }

  void carry_credits() {
    if (!has_control()) return;
    client.progress.set_peer_credits(server.progress.credits());
    server.progress.set_peer_credits(client.progress.credits());
  }

  // The stop at a scripted minute ends a test that would otherwise hang.
  WaitPolicy wait_policy(End& end) {
    return {link.time.clock(), end.stop, false, [this, &end](Duration longest) {
              carry_credits();
              link.time.sleep(longest);
              carry_credits();
              if (link.time.now() > ScriptedTime::origin + ScriptedTime::rate.ticks(60s))
                end.stop.raise(Error("the test hung"));
            }};
  }

  std::unique_ptr<Loop> prepare(End& end, LoopSource& loops, const WaitPolicy& wait,
                                std::uint32_t size_index) {
    end.progress.begin_round();
    end.progress.set_peer_sent(std::nullopt);
    end.series.begin_round();
    return loops.make_loop(
        {&link.time.clock(), &wait, &end.stop, &end.progress, &end.series},
        stream_config(end.plan, {.step = {.size_index = size_index},
                                 .number = size_index + 1,
                                 .peer_receive_depth = server.plan.queues.receive_depth}));
  }

  void run_loop(Loop& loop, Ticks start, End& own, End& peer) {
    try {
      loop.run(start);
      if (own.plan.role.leads && has_control())
        peer.progress.set_peer_sent(loop.sent_by_thread().front());
      carry_credits();
      loop.drain();
    } catch (const Error& problem) {
      own.stop.raise(problem);
      if (has_control()) peer.stop.raise(Error("the peer stopped"));
    }
    own.counts = loop.counts();
    own.counts.partial = own.stop.raised();
  }

  void measure(Loop& loop, End& own, const End& peer, std::size_t size_index) const {
    const SideCounts theirs = has_control() ? peer.counts : SideCounts{};
    auto result = loop.measurement(own.counts, theirs);
    if (!result) return;
    add_context(*result, {&own.plan, nullptr, {.size_index = size_index}, &own.counts, &theirs});
    add_figures(*result, own.plan);
    own.results.push_back(std::move(*result));
  }

  static void judge(End& end) {
    EvidenceLog evidence(end.whole_plan);
    for (const Measurement& result : end.results) evidence.add(result);
    if (const auto reason = end.stop.reason()) evidence.stop(*reason);
    if (const Verdict verdict = evidence.verdict(); verdict.failure)
      end.failure = verdict.failure->what();
  }
};

}  // namespace perftest
