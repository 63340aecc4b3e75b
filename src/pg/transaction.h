// What a call needs from the transaction and the machine around it.
#pragma once

#include "core/base/types.h"
#include "pg/boundary.h"

namespace idem::pg {

// Raises 25006 on a standby or in a read-only transaction, even if the call would end up writing nothing.
void require_writable(const char* function);

// Makes this transaction's commit wait for the disk, and for a synchronous standby if there is one. An answer
// that wrote nothing needs it too: what it read may not have reached the standby.
void make_durable();

// The clock, not the transaction's start.
Time now();

Time statement_start();

void notice(const std::string& message);

// Sleeps until the time has passed or the latch is set. It can be cancelled.
void pause(Duration duration);

// Waits in the lock manager, where the deadlock detector and lock_timeout can see it.
void await_transaction(TransactionId transaction);

std::int64_t random_int64();
double random_fraction();  // in [0, 1)
Uuid random_uuid();

}  // namespace idem::pg
