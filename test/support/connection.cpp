#include "support/connection.h"

namespace support {

std::vector<const char*> pointers_to(const Parameters& parameters) {
  std::vector<const char*> pointers;
  pointers.reserve(parameters.size());
  for (const Parameter& parameter : parameters)
    pointers.push_back(parameter.text ? parameter.text->c_str() : nullptr);
  return pointers;
}

Result::Result(PGresult* result, PGconn* connection) : result_(result, PQclear) {
  if (result == nullptr) throw SqlError("", PQerrorMessage(connection));
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_EMPTY_QUERY) return;
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  throw SqlError(state != nullptr ? state : "", PQresultErrorMessage(result));
}

std::optional<std::string> Result::optional(const char* column, int row) const {
  const int index = PQfnumber(result_.get(), column);
  if (index < 0 || row >= size()) throw std::out_of_range(std::string("no such row or column: ") + column);
  if (PQgetisnull(result_.get(), row, index) != 0) return {};
  return PQgetvalue(result_.get(), row, index);
}

std::string Result::text(const char* column, int row) const {
  std::optional<std::string> found = optional(column, row);
  if (!found) throw std::out_of_range(std::string(column) + " is NULL");
  return std::move(*found);
}

std::string Result::table() const {
  std::string text;
  for (int row = 0; row < size(); ++row) {
    if (row > 0) text += '\n';
    for (int column = 0; column < PQnfields(result_.get()); ++column) {
      if (column > 0) text += '|';
      text += PQgetvalue(result_.get(), row, column);
    }
  }
  return text;
}

Connection::Connection(const std::string& options) : connection_(PQconnectdb(options.c_str()), PQfinish) {
  if (PQstatus(handle()) != CONNECTION_OK) throw SqlError("", PQerrorMessage(handle()));
  PQsetNoticeProcessor(
      handle(), [](void*, const char*) {}, nullptr);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the session
void Connection::send(const std::string& sql, const Parameters& parameters) {
  const int sent = parameters.empty()
                       ? PQsendQuery(handle(), sql.c_str())
                       : PQsendQueryParams(handle(), sql.c_str(), static_cast<int>(parameters.size()),
                                           nullptr, pointers_to(parameters).data(), nullptr, nullptr, 0);
  if (sent == 0) throw SqlError("", PQerrorMessage(handle()));
}

// The last result, or the first error. Every result is read, so that the connection stays usable.
// NOLINTNEXTLINE(readability-make-member-function-const): it changes the session
Result Connection::receive() {
  PGresult* kept = nullptr;
  while (PGresult* next = PQgetResult(handle())) {
    if (kept == nullptr || PQresultStatus(kept) != PGRES_FATAL_ERROR) std::swap(kept, next);
    PQclear(next);
  }
  return {kept, handle()};
}

Result Connection::run(const std::string& sql, const Parameters& parameters) {
  send(sql, parameters);
  return receive();
}

Result Connection::run_prepared(const std::string& sql, const Parameters& parameters) {
  auto found = prepared_names_.find(sql);
  if (found == prepared_names_.end()) {
    const std::string name = "s" + std::to_string(prepared_names_.size());
    const Result checked(PQprepare(handle(), name.c_str(), sql.c_str(), 0, nullptr), handle());
    found = prepared_names_.emplace(sql, name).first;
  }
  return {PQexecPrepared(handle(), found->second.c_str(), static_cast<int>(parameters.size()),
                         pointers_to(parameters).data(), nullptr, nullptr, 0),
          handle()};
}

std::string Connection::state_of(const std::string& sql, const Parameters& parameters) {
  try {
    run(sql, parameters);
    return "00000";
  } catch (const SqlError& error) {
    return error.state();
  }
}

}  // namespace support
