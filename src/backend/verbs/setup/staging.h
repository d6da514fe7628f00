#pragma once

#include <cstring>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "util/mapping.h"

// The CPU's way to a QP's bytes: in place, or for GPU memory through a copy on the host.
namespace perftest {

// One for each thread, and so good until its next use.
[[nodiscard]] inline std::span<std::byte> stage(std::size_t bytes) {
  thread_local std::vector<std::byte> staged;
  if (staged.size() < bytes) staged.resize(bytes);
  return std::span(staged).first(bytes);
}

[[nodiscard]] inline std::byte* read_from(const QpContext& qp_context, std::uint64_t address,
                                          std::size_t bytes) {
  if (qp_context.copier == nullptr) return pointer_to(address);
  qp_context.copier->copy_out(address, stage(bytes));
  return stage(bytes).data();
}

// `content` has a `fill(data, bytes)`.
void write_to(const QpContext& qp_context, std::uint64_t address, std::size_t bytes,
              const auto& content) {
  content.fill(qp_context.copier == nullptr ? pointer_to(address) : stage(bytes).data(), bytes);
  if (qp_context.copier != nullptr) qp_context.copier->copy_in(address, stage(bytes));
}

struct Blank {
  int value = 0;

  void fill(std::byte* data, std::size_t bytes) const { std::memset(data, value, bytes); }
};

}  // namespace perftest
