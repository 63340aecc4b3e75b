#include "pg/settings.h"

#include "pg/versions.h"

namespace idem::pg {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

Settings current;

void define_duration(const char* name, const char* description, DurationSetting& setting, Duration initial,
                     Duration least = 1ms, Duration most = longest_duration,
                     GucContext context = PGC_USERSET) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  DefineCustomRealVariable(name, description, nullptr, &setting.milliseconds, Milliseconds(initial).count(),
                           Milliseconds(least).count(), Milliseconds(most).count(), context, GUC_UNIT_MS,
                           nullptr, nullptr, nullptr);
}

}  // namespace

const Settings& settings() { return current; }

void define_settings() {
  constexpr int mebibyte = 1024 * 1024;
  define_duration("idempotency.ttl", "How long a completed key is replayed.", current.ttl, 24h);
  define_duration("idempotency.once_ttl", "How long idem_once remembers a key.", current.once_ttl, days{7});
  define_duration("idempotency.abandoned_ttl", "How long an unfinished key stays after its lease ends.",
                  current.abandoned_ttl, days{30});
  define_duration("idempotency.lease", "How long an owner may be silent before a takeover.", current.lease,
                  60s);
  define_duration("idempotency.wait", "How long a duplicate claim waits for the owner.", current.wait, 0s, 0s,
                  longest_wait);
  define_duration("idempotency.maintenance_interval", "Time between the worker's visits; 0 turns them off.",
                  current.maintenance_interval, 10s, 0s, 24h, PGC_SIGHUP);
  define_duration("idempotency.review_deadline",
                  "How long a deferred fact or unanswered command waits for a review.",
                  current.review_deadline, 24h);
  define_duration("idempotency.hold_lifetime", "How long an authorization is expected to hold.",
                  current.hold_lifetime, days{7});
  define_duration("idempotency.routing_deadline",
                  "How long an authorization waits for an acquirer to be available.",
                  current.routing_deadline, 15min);
  define_duration("idempotency.webhook_retention",
                  "How long an event whose signature covers a time is remembered.", current.webhook_retention,
                  days{90});
  define_duration("idempotency.charge_retention",
                  "How long a finished charge keeps its history; 0 is for ever.", current.charge_retention,
                  0s, 0s, longest_duration, PGC_SUSET);
  DefineCustomIntVariable(
      "idempotency.max_retry_queue", "How many operations may await a retry before authorizations are shed.",
      nullptr, &current.max_retry_queue, 10000, 1, PG_INT32_MAX, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("idempotency.max_payload_size", "The largest request, response or JSON argument.",
                          nullptr, &current.max_payload_size, 16 * mebibyte, 1, 256 * mebibyte, PGC_SUSET,
                          GUC_UNIT_BYTE, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("idempotency.trace_id",
                             "The trace id or W3C traceparent of calls that give none.", nullptr,
                             &current.trace_id, "", PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("idempotency.fast_path",
                           "Write keys without SQL while their table is as installed.", nullptr,
                           &current.fast_path, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  reserve_setting_prefix("idempotency");
}

PinnedSettings::PinnedSettings(std::initializer_list<Pin> pins) : nest_level_(NewGUCNestLevel()) {
  guarded([&] {
    for (const Pin& pin : pins) {
      set_config_option(pin.name, pin.value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
  });
}

PinnedSettings::~PinnedSettings() noexcept(false) {
  tidy([&] { AtEOXact_GUC(true, nest_level_); });
}

}  // namespace idem::pg
