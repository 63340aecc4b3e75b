// A thin libpq client for the tests and tools. Parameters are sent untyped, as most drivers send them.
#pragma once

#include <libpq-fe.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace support {

class SqlError : public std::runtime_error {
 public:
  SqlError(std::string state, const std::string& message)
      : std::runtime_error(message), state_(std::move(state)) {}
  // Empty if the connection failed.
  [[nodiscard]] const std::string& state() const { return state_; }

 private:
  std::string state_;
};

struct Parameter {
  std::optional<std::string> text;

  Parameter(std::nullopt_t /*null*/) {}
  Parameter(const char* value) : text(value) {}
  Parameter(std::string value) : text(std::move(value)) {}
  Parameter(std::optional<std::string> value) : text(std::move(value)) {}
  Parameter(std::integral auto value) : text(std::to_string(value)) {}
};
using Parameters = std::vector<Parameter>;

class Result {
 public:
  // Throws SqlError if the statement failed.
  Result(PGresult* result, PGconn* connection);

  [[nodiscard]] int size() const { return PQntuples(result_.get()); }
  [[nodiscard]] std::optional<std::string> optional(const char* column, int row = 0) const;
  // NULL is an error.
  [[nodiscard]] std::string text(const char* column, int row = 0) const;
  [[nodiscard]] std::int64_t number(const char* column, int row = 0) const {
    return std::stoll(text(column, row));
  }
  // As psql -At would print it: columns joined by |, rows by newlines, NULL as nothing.
  [[nodiscard]] std::string table() const;

 private:
  std::shared_ptr<PGresult> result_;
};

class Connection {
 public:
  // The default is the sandbox's main server.
  explicit Connection(const std::string& options = "");

  // With no parameters, `sql` may hold several statements.
  Result run(const std::string& sql, const Parameters& parameters = {});
  std::string value(const std::string& sql, const Parameters& parameters = {}) {
    return run(sql, parameters).table();
  }
  std::int64_t number(const std::string& sql, const Parameters& parameters = {}) {
    return std::stoll(value(sql, parameters));
  }
  // Prepares each text once on this connection.
  Result run_prepared(const std::string& sql, const Parameters& parameters);
  // The SQLSTATE that the statement fails with, or "00000".
  std::string state_of(const std::string& sql, const Parameters& parameters = {});

  // run() in two halves, for a statement that will block.
  void send(const std::string& sql, const Parameters& parameters = {});
  Result receive();

  [[nodiscard]] int backend_pid() const { return PQbackendPID(handle()); }
  [[nodiscard]] PGconn* handle() const { return connection_.get(); }

 private:
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
  std::unordered_map<std::string, std::string> prepared_names_;
};

// The parameters as libpq takes them. They must outlive the result.
std::vector<const char*> pointers_to(const Parameters& parameters);

}  // namespace support
