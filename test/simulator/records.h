// The database's account of a run, read through its public interface.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "support/connection.h"

namespace simulator {

struct RecordedOperation {
  std::string kind;
  std::string ref;
  std::string status;
  std::string provider_key;
  std::string acquirer;  // without the run's prefix
  std::string acquirer_ref;
  bool in_review = false;

  [[nodiscard]] bool succeeded() const {
    return status == "authorized" || status == "captured" || status == "voided" || status == "refunded";
  }
  [[nodiscard]] bool failed() const { return status == "declined" || status.ends_with("_failed"); }
};

struct RecordedCharge {
  std::int64_t authorized = 0;
  std::int64_t captured = 0;
  std::int64_t refunded = 0;
  std::int64_t refund_pending = 0;
  std::vector<RecordedOperation> operations;
};

using Records = std::unordered_map<std::string, RecordedCharge>;

Records read_records(support::Connection& database, const std::string& scope);

}  // namespace simulator
