#pragma once

#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace support {

// Runs body(0) to body(count - 1), each on a thread, and rethrows the first failure. Boost.Test's checks are
// not thread-safe: collect results in the threads, and check them afterwards.
template <class Body>
void in_parallel(int count, Body body) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.push_back(std::async(std::launch::async, body, index));
  for (auto& thread : threads) thread.get();
}

// Polls until the condition holds. The limit is generous because it is no measure of speed.
template <class Condition>
bool eventually(Condition condition, std::chrono::seconds limit = std::chrono::seconds{60}) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  return true;
}

}  // namespace support
