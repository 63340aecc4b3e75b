// Arguments that several of the charge functions take.
#pragma once

#include "charges/charge_store.h"
#include "pg/payload.h"

namespace idem::charges {

// Text that comes from an acquirer. They send an empty one for none, and that must not lose the fact.
inline pg::NullableText optional_label(const pg::Call& call, int index, std::string_view what) {
  return call.optional<std::string_view>(index).value_or("").empty() ? std::nullopt
                                                                     : call.optional_name(index, what);
}

// authorization_id, response_code and details.
inline EntryNotes notes_of(const pg::Call& call, int first) {
  return {optional_label(call, first, "authorization_id"), optional_label(call, first + 1, "response_code"),
          pg::limited_json(call, first + 2, "details")};
}

inline Error no_such_charge(const ChargeId& id) {
  return {sqlstate::no_such_thing,
          concat("there is no charge \"", id.charge_id, "\" in scope \"", id.scope, "\"")};
}

}  // namespace idem::charges
