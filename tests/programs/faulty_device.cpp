// usage: faulty-device none|flip|drop|stale TOOL [OPTION...]
// The client of a --loopback run on a soft0 that spoils one message, and completes it as good.

#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "backend/verbs/setup/verbs_backend.h"
#include "commands/test/loopback.h"
#include "options/command_line.h"
#include "run/run.h"

namespace perftest {
namespace {

class Saboteur {
 public:
  Saboteur(std::string fault, const ibv_context_ops& honest)
      : fault_(std::move(fault)), honest_(honest) {}

  int post(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    constexpr std::uint64_t victim = 40;
    // The credits of --verify are the only writes of four bytes.
    if (bytes_of(*wr).size() == sizeof(std::uint32_t)) return honest_.post_send(qp, wr, bad_wr);
    if (++posted_ == victim - 1) earlier_ = bytes_of(*wr);
    if (posted_ != victim) return honest_.post_send(qp, wr, bad_wr);
    if (fault_ == "drop") {
      dropped_ = wr->wr_id;
      return 0;
    }
    if (wr->opcode >= IBV_WR_RDMA_READ)
      awaited_ = {wr->wr_id, bytes_of(*wr)};
    else
      spoil(bytes_of(*wr));
    return honest_.post_send(qp, wr, bad_wr);
  }

  int poll(ibv_cq* cq, int most, ibv_wc* completions) {
    if (const auto label = std::exchange(dropped_, std::nullopt)) {
      *completions = {.wr_id = *label};
      return 1;
    }
    const int count = honest_.poll_cq(cq, most, completions);
    for (const ibv_wc& completion : std::span(completions, static_cast<std::size_t>(count)))
      if (awaited_ && completion.wr_id == awaited_->first) spoil(awaited_->second);
    return count;
  }

 private:
  static std::span<std::byte> bytes_of(const ibv_send_wr& wr) {
    if (wr.num_sge == 0) return {};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs give addresses as numbers
    return {reinterpret_cast<std::byte*>(wr.sg_list->addr), wr.sg_list->length};
  }

  void spoil(std::span<std::byte> message) const {
    if (fault_ == "flip") message[5] ^= std::byte{4};
    if (fault_ == "stale") std::memcpy(message.data(), earlier_.data(), message.size());
  }

  std::string fault_;
  ibv_context_ops honest_;
  std::uint64_t posted_ = 0;
  std::optional<std::uint64_t> dropped_;
  std::span<std::byte> earlier_;
  std::optional<std::pair<std::uint64_t, std::span<std::byte>>> awaited_;
};

void sabotage(Device& device, const std::string& fault) {
  const Handle<ibv_cq> queue(device.create_cq(1, nullptr, {}), Release{&device});
  ibv_context_ops& ops = queue->context->ops;
  static Saboteur saboteur(fault, ops);
  ops.post_send = [](ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    return saboteur.post(qp, wr, bad_wr);
  };
  ops.poll_cq = [](ibv_cq* cq, int most, ibv_wc* completions) {
    return saboteur.poll(cq, most, completions);
  };
}

void run_with(const std::vector<std::string>& words) {
  std::vector<std::string> arguments(words.begin() + 2, words.end());
  arguments.insert(arguments.end(), {"--ib-dev=soft0", "--loopback", "--use_old_post_send"});
  const Options options = parse_command_line(test_named(words.at(1)).value(), arguments);
  LoopbackServer server(options);
  Watchdog watchdog;
  ControlProtocol& peer = watchdog.watch(native_protocol(
      server.take_channel(), watchdog.control_context(Side::client, std::chrono::seconds(10))));
  const LocalHost local_host(options, CoreShare::first_of_two, watchdog);
  sabotage(dynamic_cast<VerbsBackend&>(local_host.backend()).device(), words.at(0));
  Observer nobody;
  run(options, Side::client, local_host, peer, watchdog, nobody);
}

}  // namespace
}  // namespace perftest

int main(int count, char** words) try {
  perftest::run_with({words + 1, words + count});
} catch (const std::exception& problem) {
  std::puts(problem.what());
  return 1;
}
