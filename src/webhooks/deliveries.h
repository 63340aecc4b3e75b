// The arguments and settings that verifying a delivery needs.
#pragma once

#include "core/webhooks/signatures.h"
#include "pg/call.h"
#include "pg/session.h"

namespace idem::webhooks {

// headers, body and url. A missing header or body is only a delivery that won't verify.
Delivery delivery_of(const pg::Call& call, int first);

// Throws an error that lists the schemes if there is no such one. It points into the session.
Scheme read_scheme(pg::Session& session, std::string_view name);

Error no_such_endpoint();

}  // namespace idem::webhooks
