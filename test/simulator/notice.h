// A book entry as Adyen or Stripe would announce it.
#pragma once

#include <optional>

#include "simulator/book.h"
#include "simulator/profile.h"

namespace simulator {

struct Notice {
  Entry entry;
  Entry payment;  // its authorization, which may be the entry itself
};

struct Delivery {
  std::string headers;
  std::string body;
};

// Stripe has no event for a capture or a void that it refused.
bool is_announced(Dialect dialect, const Entry& entry);
// The body says `said`, and the signature is that of `signed_for`. They differ only in a forgery.
Delivery write_delivery(Dialect dialect, const Notice& said, const Notice& signed_for,
                        const std::string& secret);

}  // namespace simulator
