// The key flows, as each contender's users would write them.
#pragma once

#include "measure.h"

namespace bench {

inline const std::string request =
    R"({"amount":4999,"currency":"usd","customer":"cus_9s6XKzkNRiz8i3","description":"Order 1042"})";
inline const std::string response =
    R"({"id":"ch_3MmlLrLkdIwHu7ix0snN0B15","object":"charge","amount":4999,"currency":"usd","paid":true,)"
    R"("status":"succeeded","customer":"cus_9s6XKzkNRiz8i3","created":1679090539,"description":"Order 1042"})";

// The functions of one contender. Both take the same arguments.
struct Functions {
  std::string name, prefix, table;
};
inline const Functions ours{"idempotency", "idem_", "idempotency.keys"};
inline const Functions plpgsql{"PL/pgSQL", "hand_", "hand_keys"};

// Claim, commit, complete, commit. `named` is added to the claim's arguments.
Operation two_commits(const Functions& functions, const std::string& named = "", bool prepared = true);

}  // namespace bench
