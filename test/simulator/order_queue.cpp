#include "simulator/order_queue.h"

#include <thread>

namespace simulator {

Order* OrderQueue::take() {
  std::unique_lock lock(mutex_);
  if (!retries_.empty() && retries_.begin()->first <= Clock::now())
    return retries_.extract(retries_.begin()).mapped();
  Order* order = more_to_come() ? arrive() : nullptr;
  lock.unlock();
  std::this_thread::sleep_until(order != nullptr ? order->arrived_at : Clock::now() + 20ms);
  return order;
}

// Paced arrivals keep to their timetable, so that waiting for a free worker counts as latency.
Order* OrderQueue::arrive() {
  const Time at = gap_ == 0s || orders_.empty() ? Clock::now() : orders_.back().arrived_at + gap_;
  Order& order = orders_.emplace_back(seed_, ++arrived_);
  order.arrived_at = at;
  return &order;
}

void OrderQueue::retry(Order& order) {
  const std::lock_guard lock(mutex_);
  retries_.emplace(Clock::now() + 200ms * std::min(++order.deliveries, 10), &order);
}

void OrderQueue::finish(Order& order) {
  order.finished = true;
  ++finished_;
}

}  // namespace simulator
