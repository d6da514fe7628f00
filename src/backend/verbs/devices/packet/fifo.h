#pragma once

#include <bit>
#include <vector>

namespace perftest::packet {

// A queue that allocates only when it is made larger.
template <class Item>
class Fifo {
 public:
  // It must be empty.
  void reserve(std::size_t capacity) {
    if (capacity > items_.size()) items_.resize(std::bit_ceil(capacity));
  }

  [[nodiscard]] std::size_t size() const { return back_ - front_; }
  [[nodiscard]] bool empty() const { return back_ == front_; }
  [[nodiscard]] Item& operator[](std::size_t index) {
    return items_[(front_ + index) & (items_.size() - 1)];
  }
  void push(const Item& item) { items_[back_++ & (items_.size() - 1)] = item; }
  Item pop() { return items_[front_++ & (items_.size() - 1)]; }

 private:
  std::vector<Item> items_;
  std::size_t front_ = 0;
  std::size_t back_ = 0;
};

}  // namespace perftest::packet
