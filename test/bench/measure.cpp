#include "measure.h"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <map>

#include "support/concurrency.h"

namespace bench {
namespace {

auto& parts() {
  static std::map<std::string, void (*)(const support::Cluster&)> all;
  return all;
}

}  // namespace

double percentile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1)));
}

void compare(const std::string& title, Unit unit, const std::vector<Contender>& contenders, int rounds) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = rounds > 1 ? 0 : 1; round <= rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t index = (turn + round) % contenders.size();
      const double sample = contenders[index].measure();
      if (round > 0) samples[index].push_back(sample);
    }
  }
  std::printf("\n%-62s %12s %8s %12s\n", title.c_str(), unit.name, "spread", "first is");
  const double first = percentile(samples[0], 0.5);
  for (std::size_t index = 0; index < contenders.size(); ++index) {
    const double median = percentile(samples[index], 0.5);
    const double spread = (percentile(samples[index], 1) - percentile(samples[index], 0)) / median / 2;
    std::printf("  %-60s %12.*f %7.0f%%", contenders[index].name.c_str(), median < 100 ? 2 : 0, median,
                spread * 100);
    if (index > 0) std::printf(" %11.2fx", unit.more_is_better ? first / median : median / first);
    std::printf("\n");
  }
  std::fflush(stdout);
}

double seconds_of(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return Seconds(Clock::now() - start).count();
}

void expect(const std::string& actual, const std::string& expected) {
  if (actual != expected)
    throw std::runtime_error("expected " + expected + ", but got " + actual.substr(0, 200));
}

std::string Client::new_key() {
  std::string key(36, '-');
  for (char& letter : key) letter = "0123456789abcdef"[random() % 16];
  return key;
}

Load run_load(const std::string& options, int clients, const Operation& operation,
              std::function<bool()> go_on) {
  // The first operation loads the library and prepares statements, which a pool pays for only once.
  std::vector<Client> pool;
  pool.reserve(clients);
  for (int index = 0; index < clients; ++index) operation(pool.emplace_back(Client{Connection(options)}));

  const auto start = Clock::now();
  if (!go_on) go_on = [start] { return Clock::now() < start + std::chrono::seconds{1}; };
  std::vector<std::vector<double>> latencies(clients);
  support::in_parallel(clients, [&](int index) {
    while (go_on()) latencies[index].push_back(seconds_of([&] { operation(pool[index]); }));
  });
  const double elapsed = Seconds(Clock::now() - start).count();

  Load load{};
  for (const auto& own : latencies) load.latencies.insert(load.latencies.end(), own.begin(), own.end());
  load.per_second = static_cast<double>(load.latencies.size()) / elapsed;
  return load;
}

Arena::Arena(const support::Cluster& server)
    : Database(server.options()), socket_folder_(server.socket_folder()) {
  support::shell("cat '" PROJECT_ROOT "'/test/bench/*.sql | psql -Xq -v ON_ERROR_STOP=1 -d '" + options() +
                 "'");
}

QuietWorker::QuietWorker(const support::Cluster& server) : connection_(server.connect()) {
  set_interval("0");
}

QuietWorker::~QuietWorker() {
  try {
    set_interval("DEFAULT");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
}

void QuietWorker::set_interval(const std::string& value) {
  connection_.run("LOAD 'idempotency'");
  connection_.run("ALTER SYSTEM SET idempotency.maintenance_interval = " + value);
  connection_.run("SELECT pg_reload_conf()");
}

Part::Part(const char* name, void (*run)(const support::Cluster&)) { parts()[name] = run; }

int run_parts(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (parts().contains(name)) continue;
    std::cerr << "There is no part called " << name << ". The parts are:";
    for (const auto& part : parts()) std::cerr << ' ' << part.first;
    std::cerr << '\n';
    return 2;
  }
  // Durability is left at its defaults: fsync, synchronous_commit and full_page_writes are on.
  const support::Cluster server({"shared_buffers = 2GB", "max_wal_size = 16GB", "checkpoint_timeout = 30min",
                                 "max_connections = 250", "jit = off"});
  std::cout
      << server.connect().value("SELECT version()") << '\n'
      << support::shell("echo \"$(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2)\"")
      << "Medians of interleaved rounds. Spread is half the range. Above 1x, the first line is ahead.\n";
  for (const auto& [name, run] : parts()) {
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    std::cout << "\n== " << name << std::endl;
    run(server);
  }
  return 0;
}

}  // namespace bench

int main(int count, char** arguments) {
  try {
    return bench::run_parts({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
