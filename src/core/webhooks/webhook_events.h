// From a delivery to its events, each verified, named, and read for charge facts.
#pragma once

#include "core/base/sha256.h"
#include "core/webhooks/reported_fact.h"
#include "core/webhooks/signatures.h"

namespace idem {

struct WebhookEvent {
  Reason objection{};  // why it is unverified; nothing else is then set
  Digest identity{};   // from signed content alone
  std::string id{}, type{};
  std::vector<ReportedFact> facts{};  // the main one last
  std::string problem{};              // why an authentic event could not be read
};

// Always at least one event. With `read` false, they are only verified.
std::vector<WebhookEvent> open_delivery(const Verifier& verifier, const Delivery& delivery, bool read = true);

}  // namespace idem
