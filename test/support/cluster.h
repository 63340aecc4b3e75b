// Throwaway servers and databases inside sandbox.sh.
#pragma once

#include <string>
#include <vector>

#include "support/connection.h"

namespace support {

// Runs a shell command and returns its output. Throws if it fails.
std::string shell(const std::string& command);

// A server of one's own, for a test that kills it or needs other settings. It starts at once.
class Cluster {
 public:
  // Each setting is a line of postgresql.conf.
  explicit Cluster(const std::vector<std::string>& settings = {});
  struct StandbyOf {
    const Cluster& primary;
  };
  explicit Cluster(StandbyOf standby);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  // One of cluster.sh's: start, stop, halt, kill, promote.
  void control(const std::string& action) const;
  [[nodiscard]] std::string socket_folder() const;
  [[nodiscard]] std::string options(const std::string& database = "postgres") const;
  [[nodiscard]] Connection connect(const std::string& database = "postgres") const {
    return Connection(options(database));
  }
  [[nodiscard]] std::string log() const;

 private:
  std::string name_;
};

// A new database with the extension, on the main server unless told otherwise. It is dropped afterwards.
class Database {
 public:
  explicit Database(std::string server_options = "", const std::string& create_options = "");
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string options() const { return server_options_ + " dbname=" + name_; }
  [[nodiscard]] Connection connect() const { return Connection(options()); }

 private:
  std::string server_options_;
  std::string name_;
};

}  // namespace support
