// The customers: new orders arrive, and an unfinished one is delivered again, to one worker at a time.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "simulator/order.h"

namespace simulator {

class OrderQueue {
 public:
  // With no gap between arrivals, they come as fast as the workers take them.
  OrderQueue(std::uint64_t seed, std::size_t wanted, Duration gap)
      : seed_(seed), wanted_(wanted), gap_(gap) {}

  // Waits a little for an order. Null if none is ready.
  Order* take();
  void retry(Order& order);
  void finish(Order& order);
  // Until this is called, orders go on arriving beyond the number wanted, so that a script never lacks
  // traffic.
  void close() { closed_ = true; }

  [[nodiscard]] std::size_t wanted() const { return wanted_; }
  [[nodiscard]] std::size_t arrived() const { return arrived_; }
  [[nodiscard]] std::size_t finished() const { return finished_; }
  [[nodiscard]] bool all_finished() const { return !more_to_come() && finished_ == arrived_; }
  // Only once the workers have stopped.
  [[nodiscard]] const std::deque<Order>& all() const { return orders_; }

 private:
  [[nodiscard]] bool more_to_come() const { return !closed_ || arrived_ < wanted_; }
  Order* arrive();

  const std::uint64_t seed_;
  const std::size_t wanted_;
  const Duration gap_;
  std::atomic<bool> closed_ = false;
  std::atomic<std::size_t> arrived_ = 0;
  std::atomic<std::size_t> finished_ = 0;
  std::mutex mutex_;
  std::deque<Order> orders_;
  std::multimap<Time, Order*> retries_;
};

}  // namespace simulator
