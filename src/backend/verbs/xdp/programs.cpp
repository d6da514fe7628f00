#include "backend/verbs/xdp/programs.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <linux/filter.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace perftest::packet {
namespace {

// A call takes its arguments from R1 up and leaves its result in R0. It keeps only R6 to R9.
constexpr std::uint8_t result = BPF_REG_0;
constexpr std::uint8_t context = BPF_REG_6;
constexpr std::uint8_t flow_entry = BPF_REG_7;
constexpr std::uint8_t link_header = BPF_REG_8;
constexpr std::uint8_t network_header = BPF_REG_9;

constexpr unsigned size_code(std::uint32_t bytes) {
  if (bytes == 1) return BPF_B;
  return bytes == 2 ? BPF_H : BPF_W;
}

// The instructions are those of the kernel's Documentation/bpf/standardization/instruction-set.rst.
class Assembler {
 public:
  void emit(unsigned code, std::uint8_t to, std::uint8_t from, std::int64_t offset,
            std::int64_t immediate) {
    bpf_insn& instruction =
        code_.emplace_back(bpf_insn{.code = static_cast<std::uint8_t>(code),
                                    .off = static_cast<std::int16_t>(offset),
                                    .imm = static_cast<std::int32_t>(immediate)});
    instruction.dst_reg = to & 0xfU;
    instruction.src_reg = from & 0xfU;
  }
  void with_constant(unsigned operation, std::uint8_t to, std::int64_t constant) {
    emit(BPF_ALU64 | operation, to, 0, 0, constant);
  }
  void with_register(unsigned operation, std::uint8_t to, std::uint8_t from) {
    emit(BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
  }
  void load(std::uint8_t to, std::uint8_t base, std::size_t offset, std::uint32_t bytes = 4) {
    emit(BPF_LDX | BPF_MEM | size_code(bytes), to, base, static_cast<std::int64_t>(offset), 0);
  }
  void load_map(std::uint8_t to, int map) {
    emit(BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    emit(0, 0, 0, 0, 0);
  }
  void call(bpf_func_id helper) { emit(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }
  void exit() { emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0); }
  // Jumps to where the program gives up on a frame.
  void leave_if(unsigned jump, std::uint8_t left, std::uint8_t right, std::int64_t constant) {
    leaving_.push_back(code_.size());
    emit(jump, left, right, 0, constant);
  }

  // `load_field` must put a field's value in R0. The flow's entry is in its register afterwards.
  void find_flow(const FrameSignature& signature, const FlowMap& flows, const auto& load_field) {
    for (const FieldTest& test : signature.tests) {
      load_field(test);
      leave_if(BPF_JMP32 | BPF_JLT, result, 0, test.least);
      leave_if(BPF_JMP32 | BPF_JGT, result, 0, test.most);
    }
    with_constant(BPF_MOV, result, 0);
    if (signature.port_at) load_field(FieldTest{.offset = *signature.port_at, .bytes = 2});
    with_constant(BPF_SUB, result, signature.ports.first);
    emit(BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, result, -4, 0);
    with_register(BPF_MOV, BPF_REG_2, BPF_REG_10);
    with_constant(BPF_ADD, BPF_REG_2, -4);
    load_map(BPF_REG_1, flows.descriptor());
    call(BPF_FUNC_map_lookup_elem);
    leave_if(BPF_JMP | BPF_JEQ, result, 0, 0);
    with_register(BPF_MOV, flow_entry, result);
  }

  // R0 must hold the queue's number plus one.
  void record_place() {
    store_if_changed(offsetof(FlowMap::Entry, queue));
    call(BPF_FUNC_get_smp_processor_id);
    with_constant(BPF_ADD, result, 1);
    store_if_changed(offsetof(FlowMap::Entry, cpu));
  }

  // The program returns `verdict` for a frame that it gives up on.
  Descriptor load_program(bpf_prog_type type, std::int32_t verdict) {
    for (const std::size_t jump : leaving_)
      code_[jump].off = static_cast<std::int16_t>(code_.size() - jump - 1);
    with_constant(BPF_MOV, result, verdict);
    exit();
    const bpf_prog_load_opts options{
        .sz = sizeof(options),
        .expected_attach_type = type == BPF_PROG_TYPE_XDP ? BPF_XDP : bpf_attach_type{}};
    return Descriptor(
        bpf_prog_load(type, "perftest_ng", "BSD", code_.data(), code_.size(), &options));
  }

 private:
  // Neighbouring flows share a cache line, which a store would take from every other CPU.
  void store_if_changed(std::size_t offset) {
    load(BPF_REG_1, flow_entry, offset);
    emit(BPF_JMP32 | BPF_JEQ | BPF_X, BPF_REG_1, result, 1, 0);
    emit(BPF_STX | BPF_MEM | BPF_W, flow_entry, result, static_cast<std::int64_t>(offset), 0);
  }

  std::vector<bpf_insn> code_;
  std::vector<std::size_t> leaving_;
};

}  // namespace

Descriptor load_locating_filter(const FrameSignature& signature, const FlowMap& flows) {
  Assembler program;
  program.with_register(BPF_MOV, context, BPF_REG_1);
  // Such a load converts the field to host order, and ends the program if the frame is too short.
  program.find_flow(signature, flows, [&](const FieldTest& test) {
    const std::int64_t layer = test.layer == FieldTest::Layer::link ? SKF_LL_OFF : SKF_NET_OFF;
    program.emit(BPF_ABS | size_code(test.bytes), 0, 0, 0, layer + test.offset);
  });
  // A driver records its receive queue there, plus one.
  program.load(result, context, offsetof(__sk_buff, queue_mapping));
  program.record_place();
  return program.load_program(BPF_PROG_TYPE_SOCKET_FILTER, 0);
}

Descriptor load_xdp_program(const FrameSignature& signature, const FlowMap& flows, int socket_map,
                            std::uint32_t queues) {
  Assembler program;
  const auto leave_if_shorter = [&](std::uint8_t start, std::uint32_t bytes) {
    program.with_register(BPF_MOV, BPF_REG_1, start);
    program.with_constant(BPF_ADD, BPF_REG_1, bytes);
    program.leave_if(BPF_JMP | BPF_JGT | BPF_X, BPF_REG_1, BPF_REG_2, 0);
  };
  program.with_register(BPF_MOV, context, BPF_REG_1);
  program.load(link_header, context, offsetof(xdp_md, data));
  program.load(BPF_REG_2, context, offsetof(xdp_md, data_end));
  leave_if_shorter(link_header, ethernet_header_bytes);

  program.with_register(BPF_MOV, network_header, link_header);
  program.with_constant(BPF_ADD, network_header, ethernet_header_bytes);
  program.load(result, link_header, type_at, 2);
  program.emit(BPF_JMP32 | BPF_JNE, result, 0, 1, htons(vlan_type));
  program.with_constant(BPF_ADD, network_header, vlan_bytes);
  std::uint32_t needed = 0;
  for (const FieldTest& test : signature.tests)
    if (test.layer == FieldTest::Layer::network)
      needed = std::max(needed, test.offset + test.bytes);
  leave_if_shorter(network_header, needed);

  program.find_flow(signature, flows, [&](const FieldTest& test) {
    program.load(result, test.layer == FieldTest::Layer::link ? link_header : network_header,
                 test.offset, test.bytes);
    if (test.bytes > 1)
      program.emit(BPF_ALU | BPF_END | BPF_TO_BE, result, 0, 0, std::int64_t{8} * test.bytes);
  });
  program.load(result, context, offsetof(xdp_md, rx_queue_index));
  program.leave_if(BPF_JMP32 | BPF_JGE, result, 0, queues);
  program.with_constant(BPF_ADD, result, 1);
  program.record_place();

  program.load(BPF_REG_2, flow_entry, offsetof(FlowMap::Entry, link));
  program.leave_if(BPF_JMP32 | BPF_JEQ, BPF_REG_2, 0, 0);
  program.with_constant(BPF_SUB, BPF_REG_2, 1);
  program.with_constant(BPF_MUL, BPF_REG_2, queues);
  program.load(result, context, offsetof(xdp_md, rx_queue_index));
  program.with_register(BPF_ADD, BPF_REG_2, result);
  program.load_map(BPF_REG_1, socket_map);
  // The flags are the verdict if the map has no socket there.
  program.with_constant(BPF_MOV, BPF_REG_3, XDP_PASS);
  program.call(BPF_FUNC_redirect_map);
  program.exit();
  return program.load_program(BPF_PROG_TYPE_XDP, XDP_PASS);
}

}  // namespace perftest::packet
