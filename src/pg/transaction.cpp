#include "pg/transaction.h"

#include <csignal>
#include <cstring>

#include "pg/datum.h"
#include "pg/versions.h"

extern "C" {
#include <access/xloginsert.h>
#include <catalog/pg_control.h>
}

namespace idem::pg {
namespace {

bool durable_commit_wanted = false;

// Not ForceSyncCommit, which flushes locally but doesn't wait for a standby.
void raise_synchronous_commit() {
  if (synchronous_commit != SYNCHRONOUS_COMMIT_OFF) return;
  set_config_option("synchronous_commit", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

// What a transaction that wrote nothing waits for. Waiters may share a position, and are woken together. But
// a server with assertions insists that they don't, so there each writes an empty record of its own.
XLogRecPtr position_of_a_reader() {
#ifdef USE_ASSERT_CHECKING
  char nothing = 0;
  XLogBeginInsert();
  XLogRegisterData(&nothing, sizeof nothing);
  const XLogRecPtr position = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
  XLogFlush(position);
  XactLastRecEnd = InvalidXLogRecPtr;
  return position;
#else
  return flushed_wal_end();
#endif
}

// The server waits for a standby only after a write, and a cancel makes it report success with a mere
// warning. But a replay may rest on a commit that no standby has, and a driver's timeout sends a cancel. So
// every answer gets a wait that ignores cancels. It doesn't block once the standby has caught up.
void await_standby(bool wrote) {
  if (SyncRepStandbyNames == nullptr || *SyncRepStandbyNames == '\0') return;
  struct sigaction ignore {};
  struct sigaction previous {};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGINT, &ignore, &previous);
  QueryCancelPending = 0;
  SyncRepWaitForLSN(wrote ? XactLastCommitEnd : position_of_a_reader(), wrote);
  sigaction(SIGINT, &previous, nullptr);
}

void at_transaction_end(XactEvent event, void* /*unused*/) {
  static bool wrote = false;
  if (!durable_commit_wanted) return;
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    // The caller, or the end of a function with its own SET clause, may have turned it off again.
    raise_synchronous_commit();
    wrote = TransactionIdIsValid(GetTopTransactionIdIfAny()) && XactLastRecEnd != InvalidXLogRecPtr;
  }
  if (event == XACT_EVENT_COMMIT) await_standby(wrote);
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
    durable_commit_wanted = false;
  }
}

// Each request to the strong generator costs about a microsecond, so bytes are drawn in bulk. Only
// backends draw, so no pool is inherited through a fork.
void random_bytes(void* target, std::size_t size) {
  static std::array<char, 2048> pool;
  static std::size_t left = 0;
  if (left < size) {
    if (!pg_strong_random(pool.data(), pool.size()))
      throw Error(sqlstate::internal, "could not get random bytes");
    left = pool.size();
  }
  left -= size;
  std::memcpy(target, pool.data() + left, size);
}

}  // namespace

void require_writable(const char* function) {
  guarded([&] {
    PreventCommandDuringRecovery(function);
    PreventCommandIfReadOnly(function);
    PreventCommandIfParallelMode(function);
  });
}

void make_durable() {
  static bool registered = false;
  guarded([] {
    if (!registered) RegisterXactCallback(at_transaction_end, nullptr);
    registered = true;
    durable_commit_wanted = true;
    raise_synchronous_commit();
  });
}

Time now() { return server_epoch + Duration{GetCurrentTimestamp()}; }

Time statement_start() { return server_epoch + Duration{GetCurrentStatementStartTimestamp()}; }

void notice(const std::string& message) {
  guarded([&] { ereport(NOTICE, errmsg_internal("%s", message.c_str())); });
}

void pause(Duration duration) {
  const long milliseconds = std::max<long>(0, std::chrono::ceil<std::chrono::milliseconds>(duration).count());
  guarded([&] {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  });
}

void await_transaction(TransactionId transaction) {
  guarded([&] { XactLockTableWait(transaction, nullptr, nullptr, XLTW_None); });
}

std::int64_t random_int64() {
  std::int64_t value = 0;
  random_bytes(&value, sizeof value);
  return value;
}

double random_fraction() {
  return static_cast<double>(static_cast<std::uint64_t>(random_int64()) >> 11U) * 0x1p-53;
}

Uuid random_uuid() {
  Uuid uuid;
  random_bytes(uuid.bytes.data(), uuid.bytes.size());
  uuid.bytes[6] = (uuid.bytes[6] & 0x0fU) | 0x40U;  // version 4
  uuid.bytes[8] = (uuid.bytes[8] & 0x3fU) | 0x80U;  // the RFC's variant
  return uuid;
}

}  // namespace idem::pg
