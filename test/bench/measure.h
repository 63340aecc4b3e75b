// Measuring contenders side by side.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "support/cluster.h"

namespace bench {

using support::Connection;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Unit {
  const char* name;
  bool more_is_better;
};
inline constexpr Unit per_second{"/s", true};
inline constexpr Unit megabytes_per_second{"MB/s", true};
inline constexpr Unit microseconds{"us", false};
inline constexpr Unit milliseconds{"ms", false};
inline constexpr Unit bytes{"bytes", false};

struct Contender {
  std::string name;
  std::function<double()> measure;
};

// Measures each contender once a round, starting each round with another, after one round of warming up.
// Prints medians and spread, and how the first contender compares with each of the others.
void compare(const std::string& title, Unit unit, const std::vector<Contender>& contenders, int rounds = 5);

double seconds_of(const std::function<void()>& work);
double percentile(std::vector<double> values, double fraction);

// Throws unless the two are equal: a contender that gives wrong answers has no speed.
void expect(const std::string& actual, const std::string& expected);

struct Client {
  Connection connection;
  std::mt19937_64 random{std::random_device{}()};
  std::deque<std::pair<std::string, std::string>> open_claims{};  // keys and their tokens

  // 36 random characters, like a UUID.
  std::string new_key();
};

using Operation = std::function<void(Client&)>;

struct Load {
  double per_second;
  std::vector<double> latencies;  // in seconds
};

// Repeats the operation on each of `clients` connections, while `go_on` holds or else for a second.
Load run_load(const std::string& options, int clients, const Operation& operation,
              std::function<bool()> go_on = {});

inline Contender throughput(const std::string& name, const std::string& options, int clients,
                            const Operation& operation) {
  return {name, [=] { return run_load(options, clients, operation).per_second; }};
}

// A database with the extension and the hand-written contenders.
class Arena : public support::Database {
 public:
  explicit Arena(const support::Cluster& server);

  // The start of a shell command that is to connect here.
  [[nodiscard]] std::string environment() const {
    return "PGHOST=" + socket_folder_ + " PGDATABASE=" + name();
  }

 private:
  std::string socket_folder_;
};

// Keeps the background worker from doing the work that is about to be timed.
class QuietWorker {
 public:
  explicit QuietWorker(const support::Cluster& server);
  ~QuietWorker();

 private:
  void set_interval(const std::string& value);
  Connection connection_;
};

// A part of the benchmark, which `make bench PARTS=name` can run alone.
struct Part {
  Part(const char* name, void (*run)(const support::Cluster&));
};
int run_parts(const std::vector<std::string>& names);

}  // namespace bench
