#include "support/cluster.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace support {
namespace {

std::string unique_name(const std::string& prefix) {
  static std::atomic<int> count;
  return prefix + std::to_string(getpid()) + "_" + std::to_string(++count);
}

std::string sandbox_folder() {
  const char* folder = std::getenv("IDEM_SANDBOX");
  if (folder == nullptr) throw std::runtime_error("run this inside test/support/sandbox.sh");
  return folder;
}

std::string quoted(const std::string& word) {
  std::string result = "'";
  for (const char letter : word) result += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return result + "'";
}

void cluster_script(const std::string& action, const std::string& name,
                    const std::vector<std::string>& rest = {}) {
  std::string command = quoted(PROJECT_ROOT "/test/support/cluster.sh") + " " + action + " " + name;
  for (const std::string& word : rest) command += " " + quoted(word);
  shell(command);
}

}  // namespace

std::string shell(const std::string& command) {
  FILE* pipe = popen(("exec 2>&1; " + command).c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("could not run: " + command);
  std::string output;
  std::array<char, 4096> buffer{};
  while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), pipe))
    output.append(buffer.data(), size);
  if (pclose(pipe) != 0) throw std::runtime_error("failed: " + command + "\n" + output);
  return output;
}

Cluster::Cluster(const std::vector<std::string>& settings) : name_(unique_name("c")) {
  cluster_script("create", name_, settings);
  control("start");
}

Cluster::Cluster(StandbyOf standby) : name_(unique_name("s")) {
  cluster_script("standby", name_, {standby.primary.name_});
  control("start");
}

Cluster::~Cluster() {
  try {
    control("remove");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';  // The sandbox tries again when it ends.
  }
}

void Cluster::control(const std::string& action) const { cluster_script(action, name_); }

std::string Cluster::socket_folder() const { return sandbox_folder() + "/clusters/" + name_; }

std::string Cluster::options(const std::string& database) const {
  return "host=" + socket_folder() + " dbname=" + database;
}

std::string Cluster::log() const { return shell("cat " + socket_folder() + "/log"); }

Database::Database(std::string server_options, const std::string& create_options)
    : server_options_(std::move(server_options)), name_(unique_name("d")) {
  // Without the sandbox, libpq's defaults would reach the user's own server.
  sandbox_folder();
  Connection(server_options_).run("CREATE DATABASE " + name_ + " " + create_options);
  connect().run("CREATE EXTENSION idempotency");
}

Database::~Database() {
  try {
    Connection(server_options_).run("DROP DATABASE IF EXISTS " + name_ + " WITH (FORCE)");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
}

}  // namespace support
