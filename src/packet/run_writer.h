#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "packet/bytes.h"
#include "packet/flow_schedule.h"
#include "packet/headers.h"

namespace perftest {

// Evenly spaced slots that a `Framer` has filled. Each has room for the FCS after its frame.
struct SlotRun {
  std::uint8_t* first = nullptr;
  std::uint64_t stride = 0;
  std::uint32_t count = 0;
};

// Writes the ports, tags and checksums of consecutive frames of a stream. This is the sender's
// inner loop, so there is a variant for each kind of frame.
struct RunWriter {
  Protocol protocol = Protocol::none;
  bool has_tags = false;
  std::uint32_t transport_at = 0;
  std::uint32_t payload_bytes = 0;
  std::uint32_t first_ports = 0;
  std::uint32_t* tcp_sequences = nullptr;
  std::array<std::uint8_t, 10> tag_start{};  // These bytes come before the number's low 32 bits.
  std::uint32_t send_time = 0;
  std::uint64_t sum = 0;  // It covers all that the frames have in common, and is never 0.

  // The run must not cross the schedule's tail, or a multiple of 2^32.
  void write(SlotRun slots, std::uint64_t sequence, const FlowSchedule& schedule) const {
    if (protocol == Protocol::udp && has_tags)
      write_as<Protocol::udp, true>(slots, sequence, schedule);
    else if (protocol == Protocol::tcp && has_tags)
      write_as<Protocol::tcp, true>(slots, sequence, schedule);
    else if (protocol == Protocol::udp)
      write_as<Protocol::udp, false>(slots, sequence, schedule);
    else if (protocol == Protocol::tcp)
      write_as<Protocol::tcp, false>(slots, sequence, schedule);
    else if (has_tags)
      write_as<Protocol::none, true>(slots, sequence, schedule);
  }

 private:
  template <Protocol Kind, bool HasTags>
  [[gnu::noinline]] void write_as(SlotRun slots, std::uint64_t sequence,
                                  const FlowSchedule& schedule) const {
    namespace endian = boost::endian;
    // A store to a frame could alias any member, so the loop works on copies.
    const RunWriter own = *this;
    const std::uint32_t burst = schedule.burst_at(sequence);
    // Each flow adds one to both ports.
    constexpr std::uint32_t step = 0x10001;
    const std::uint32_t last_ports = own.first_ports + ((schedule.flows - 1) * step);
    std::uint32_t ports = own.first_ports + (schedule.flow_of(sequence) * step);
    auto left_on_flow = static_cast<std::uint32_t>(burst - (sequence % burst));
    std::uint64_t number_and_time = sequence << 32U | own.send_time;
    std::uint64_t common = own.sum + (HasTags ? static_cast<std::uint32_t>(sequence) : 0);

    std::uint8_t* segment = slots.first + own.transport_at;
    for (const std::uint8_t* const end = segment + (slots.count * slots.stride); segment != end;
         segment += slots.stride) {
      if constexpr (Kind != Protocol::none) endian::store_big_u32(segment, ports);
      // The remainder is the one's complement sum. UDP sends a checksum of 0 as 0xffff.
      if constexpr (Kind == Protocol::udp)
        endian::store_big_u16(segment + 6,
                              static_cast<std::uint16_t>(~((common + ports) % 0xffff)));
      if constexpr (Kind == Protocol::tcp) {
        const auto flow = static_cast<std::uint16_t>(ports - own.first_ports);
        const std::uint32_t tcp_sequence = own.tcp_sequences[flow];
        own.tcp_sequences[flow] = tcp_sequence + own.payload_bytes;
        endian::store_big_u32(segment + 4, tcp_sequence);
        endian::store_big_u16(
            segment + 16,
            static_cast<std::uint16_t>(0xfffe - ((common + ports + tcp_sequence - 1) % 0xffff)));
      }
      if constexpr (HasTags) {
        std::uint8_t* const tag = segment + header_bytes(Kind);
        std::memcpy(tag, own.tag_start.data(), own.tag_start.size());
        // Where a frame has no room for the time, zeros fall in the slot's room for the FCS.
        endian::store_big_u64(tag + own.tag_start.size(), number_and_time);
        number_and_time += std::uint64_t{1} << 32U;
        ++common;
      }
      if (--left_on_flow == 0) {
        left_on_flow = burst;
        ports = ports == last_ports ? own.first_ports : ports + step;
      }
    }
  }
};

}  // namespace perftest
