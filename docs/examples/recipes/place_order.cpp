// Work inside the database with libpq: claim, write and complete in one transaction.
// Usage: place_order USER KEY AMOUNT    It connects as the PG variables say.
#include <libpq-fe.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// Gives the first row's columns.
std::vector<std::string> run(PGconn* db, const char* sql, const std::vector<const char*>& values = {}) {
  const Result result(
      PQexecParams(db, sql, static_cast<int>(values.size()), nullptr, values.data(), nullptr, nullptr, 0),
      PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) throw std::runtime_error(PQerrorMessage(db));
  std::vector<std::string> row(PQnfields(result.get()));
  for (std::size_t column = 0; column < row.size(); ++column)
    row[column] = PQgetvalue(result.get(), 0, static_cast<int>(column));
  return row;
}

// After an exception, roll back or close the connection. Nothing remains, not even the key.
std::string place_order(PGconn* db, const char* user, const char* key, const char* amount) {
  run(db, "BEGIN");
  // With a wait, a double click gets the first click's response.
  const auto claim =
      run(db, "SELECT outcome, token, status, response FROM idem_claim($1, $2, $3, wait => '5 seconds')",
          {user, key, amount});
  std::string reply = "409 Try again.";
  if (claim[0] == "mismatch") reply = "422 This key was used for another request.";
  if (claim[0] == "replay") reply = claim[2] + " " + claim[3];
  if (!claim[1].empty()) {
    const auto order = run(
        db, "INSERT INTO orders (customer, amount) VALUES ($1, $2) RETURNING json_build_object('order', id)",
        {user, amount});
    run(db, "SELECT idem_complete($1, $2, $3, $4, 201)", {user, key, claim[1].c_str(), order[0].c_str()});
    reply = "201 " + order[0];
  }
  run(db, "COMMIT");  // before the reply leaves
  return reply;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 4) throw std::runtime_error("Usage: place_order USER KEY AMOUNT\n");
    const std::unique_ptr<PGconn, decltype(&PQfinish)> db(PQconnectdb(""), PQfinish);
    if (PQstatus(db.get()) != CONNECTION_OK) throw std::runtime_error(PQerrorMessage(db.get()));
    std::cout << place_order(db.get(), arguments[1], arguments[2], arguments[3]) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 1;
  }
}
