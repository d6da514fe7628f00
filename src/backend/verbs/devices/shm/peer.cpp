#include "backend/verbs/devices/shm/peer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <bit>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <system_error>

#include "backend/verbs/devices/shm/segment.h"

namespace perftest::shm {
namespace {

// The peer may free an MR or a QP while it is being mapped, as a server does with those of its
// probe. It clears the published key or number first.
void map_unless_freed(const std::atomic<std::uint32_t>& published, const auto& map) {
  const std::uint32_t number = published;
  try {
    static_cast<void>(map(number));
  } catch (const std::system_error&) {
    if (published == number) throw;
  }
}

}  // namespace

Peer::Peer(const ibv_gid& gid)
    : address_(std::bit_cast<NodeAddress>(gid)),
      segment_(open(address_.segment, fmt::format("/memfd:{} ", segment_name), O_RDWR)),
      memory_(Mapping::shared(segment_.get(), {.bytes = sizeof(Directory)},
                              Mapping::Pages::on_demand)) {
  if (directory().token != address_.token) refuse(EHOSTUNREACH);
  if (directory().layout != Directory::current_layout) refuse(EPROTO);
  lifeline_ = open(directory().lifeline, "pipe:", O_RDONLY);
  map_ahead();
}

// Maps the peer's MRs and QPs now, so that the first message does not pay for it.
void Peer::map_ahead() {
  for (std::uint32_t slot = 0; slot < directory().mr_slots_used; ++slot)
    map_unless_freed(directory().mrs.at(slot).key, std::bind_front(&Peer::mr, this));
  for (std::uint32_t slot = 0; slot < directory().qp_slots_used; ++slot)
    map_unless_freed(directory().qps.at(slot).number, std::bind_front(&Peer::route, this));
}

// The numbers come from the peer, so the kind of file is checked before it is opened.
Descriptor Peer::open(std::int32_t descriptor, std::string_view kind, int mode) const {
  const std::string path = fmt::format("/proc/{}/fd/{}", address_.process, descriptor);
  std::error_code problem;
  if (!std::filesystem::read_symlink(path, problem).native().starts_with(kind))
    refuse(problem == std::errc::permission_denied ? EACCES : EHOSTUNREACH);
  Descriptor file(::open(path.c_str(), mode | O_CLOEXEC | O_NONBLOCK));
  if (!file) refuse(errno);
  return file;
}

Route Peer::route(std::uint32_t number) {
  if (number == 0 || directory().qps.at(slot_of(number)).number != number) return {};
  const std::scoped_lock lock(mutex_);
  Route& known = routes_[slot_of(number)];
  if (known.number != number) known = map_route(number);
  return known;
}

Route Peer::map_route(std::uint32_t number) {
  QpRecord& record = directory().qps.at(slot_of(number));
  auto& known_receives = receive_rings_[record.receives.offset];
  auto& known_completions = completion_rings_[record.completions.offset];
  Route route{.number = number,
              .record = &record,
              .receives = known_receives.lock(),
              .completions = known_completions.lock()};
  if (!route.receives) {
    known_receives = route.receives =
        std::make_shared<ReceiveRing>(Mapping::shared(segment_.get(), record.receives));
  }
  if (!route.completions) {
    known_completions = route.completions =
        std::make_shared<CompletionRing>(Mapping::shared(segment_.get(), record.completions));
    // Open for reading too, so that a write after the owner's death raises no SIGPIPE.
    if (const std::int32_t pipe = route.completions->events().pipe; pipe >= 0)
      route.completions->send_events_to(open(pipe, "pipe:", O_RDWR));
  }
  return route;
}

RemoteMr Peer::mr(std::uint32_t key) {
  const MrRecord& record = directory().mrs.at(slot_of(key));
  if (key == 0 || record.key != key) return {};
  const std::scoped_lock lock(mutex_);
  RemoteMr& known = mrs_[slot_of(key)];
  if (known.key == key) return known;
  RemoteMr found{.key = key, .address = record.address};
  if (record.descriptor >= 0) {
    const Descriptor file = open(record.descriptor, "/memfd:", O_RDWR);
    found.memory = std::make_shared<Mapping>(Mapping::shared(file.get(), {.bytes = record.bytes}));
  }
  return known = found;
}

}  // namespace perftest::shm
