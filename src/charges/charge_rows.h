// The rows that hold a charge: its own, its history's, its attempts', and those that it can be found by.
#pragma once

#include "core/charges/charge_rules.h"
#include "pg/call.h"
#include "pg/row.h"

namespace idem::charges {

using pg::Column;

struct ChargeId {
  std::string_view scope;
  std::string_view charge_id;

  bool operator==(const ChargeId&) const = default;
};

// Stands for an id in a key, where three of 255 characters would be too long for an index entry.
inline pg::Bytea short_hash(std::string_view id) {
  const Digest digest = sha256({id});
  return {pg::copy_bytes(bytes_of(digest).substr(0, 12))};
}

// What idem_charge_create is given. It is all absent while there are only facts that came before the charge.
struct NewCharge {
  std::optional<Money> amount{};  // as adjusted since
  std::string_view currency{};
  std::optional<bool> auto_capture{};
  pg::NullableText card_brand{}, country{};
  std::optional<pg::TextArray> acquirers{};
  std::optional<Uuid> downstream_key{};
  pg::NullableText trace_id{};
  std::optional<pg::Json> metadata{};
  std::optional<Time> created_at{};
  pg::NullableText claim_scope{}, claim_key{};
  std::optional<Time> claimed_at{};
};

struct ChargeRow : NewCharge {
  ChargeId id{};
  std::optional<Money> first_amount{};
  std::optional<ChargeState> stored_state{};
  Summary summary{};  // less its state and amount, which are above
  std::int64_t stored_version = 0;
  EntryNumber entry_count = 0;
  std::int32_t attempt_writes = 0;
  bool purged = false;  // its history is past its retention, and only its terms are left

  static constexpr const char* table = "charges";
  static constexpr std::array key{"scope", "charge_id"};
  static auto columns(auto& row) {
    auto& [totals, review_at, unreported_since, acquirer] = row.summary;
    return std::tuple(Column{"scope", row.id.scope}, Column{"charge_id", row.id.charge_id},
                      Column{"amount", row.amount}, Column{"currency", row.currency},
                      Column{"auto_capture", row.auto_capture}, Column{"card_brand", row.card_brand},
                      Column{"country", row.country}, Column{"acquirers", row.acquirers},
                      Column{"downstream_key", row.downstream_key}, Column{"trace_id", row.trace_id},
                      Column{"metadata", row.metadata}, Column{"created_at", row.created_at},
                      Column{"claim_scope", row.claim_scope}, Column{"claim_key", row.claim_key},
                      Column{"claimed_at", row.claimed_at}, Column{"first_amount", row.first_amount},
                      Column{"state", row.stored_state}, Column{"authorized", totals.authorized},
                      Column{"captured", totals.captured}, Column{"refunded", totals.refunded},
                      Column{"refund_pending", totals.refund_pending}, Column{"settled", totals.settled},
                      Column{"review_at", review_at}, Column{"acquirer", acquirer},
                      Column{"unreported_since", unreported_since}, Column{"version", row.stored_version},
                      Column{"purged", row.purged}, Column{"attempt_writes", row.attempt_writes},
                      Column{"entries", row.entry_count});
  }
};

struct HistoryRow {
  ChargeId id;
  Entry entry;
  Outcome outcome = Outcome::applied;
  std::optional<pg::Json> details{};
  pg::NullableText trace_id{};
  std::optional<ChargeState> state{};
  Totals totals{};
  std::int64_t version = 0;
  std::optional<std::int64_t> change_id{};

  static constexpr const char* table = "charge_history";
  static constexpr std::array key{"scope", "charge_id", "entry"};
  static auto columns(auto& row) {
    auto& entry = row.entry;
    return std::tuple(
        Column{"scope", row.id.scope}, Column{"charge_id", row.id.charge_id}, Column{"entry", entry.number},
        Column{"at", entry.at}, Column{"event", entry.event}, Column{"ref", entry.ref},
        Column{"amount", entry.amount}, Column{"amount_stated", entry.amount_stated},
        Column{"final", entry.final}, Column{"mismatched", entry.mismatched},
        Column{"currency", entry.currency}, Column{"acquirer", entry.acquirer},
        Column{"acquirer_ref", entry.acquirer_ref}, Column{"payment_ref", entry.payment_ref},
        Column{"authorization_id", entry.authorization_id}, Column{"response_code", entry.response_code},
        Column{"stage", entry.stage}, Column{"occurred_at", entry.occurred_at},
        Column{"parent", entry.parent}, Column{"verdict", entry.verdict}, Column{"review", entry.review},
        Column{"provider_key", entry.provider_key}, Column{"deadline", entry.deadline},
        Column{"lapse_warning", entry.lapse_warning}, Column{"outcome", row.outcome},
        Column{"details", row.details}, Column{"trace_id", row.trace_id}, Column{"state", row.state},
        Column{"authorized", row.totals.authorized}, Column{"captured", row.totals.captured},
        Column{"refunded", row.totals.refunded}, Column{"refund_pending", row.totals.refund_pending},
        Column{"version", row.version}, Column{"change_id", row.change_id});
  }
};

// What the caller or the acquirer said along with an entry or an attempt.
struct EntryNotes {
  pg::NullableText authorization_id{}, response_code{};
  std::optional<pg::Json> details{};
};

struct AttemptRow {
  ChargeId id;
  pg::Bytea ref_hash{};
  Attempt attempt;
  Family kind = Family::none;
  pg::NullableText trace_id{};
  std::optional<Time> finished_at{};
  std::optional<Duration> latency{};
  std::string_view acquirer_ref{};
  EntryNotes notes{};

  static constexpr const char* table = "attempts";
  static constexpr std::array key{"scope", "charge_id", "ref_hash", "attempt"};
  static auto columns(auto& row) {
    auto& call = row.attempt;
    return std::tuple(
        Column{"scope", row.id.scope}, Column{"charge_id", row.id.charge_id},
        Column{"ref_hash", row.ref_hash}, Column{"ref", call.ref}, Column{"attempt", call.number},
        Column{"action", call.action}, Column{"acquirer", call.acquirer}, Column{"began_at", call.began_at},
        Column{"send_by", call.send_by}, Column{"result", call.result}, Column{"clears", call.clears},
        Column{"retry_at", call.retry_at}, Column{"kind", row.kind}, Column{"trace_id", row.trace_id},
        Column{"finished_at", row.finished_at}, Column{"latency", row.latency},
        Column{"acquirer_ref", row.acquirer_ref}, Column{"authorization_id", row.notes.authorization_id},
        Column{"response_code", row.notes.response_code}, Column{"details", row.notes.details});
  }
};

struct NameRow {
  std::string_view name;
  ChargeId id;
  pg::Bytea charge_hash{};
  std::optional<Time> idle_since{};  // on the row of the charge's own id: when to consider it for purging

  static constexpr const char* table = "charge_names";
  static constexpr std::array key{"name", "scope", "charge_hash"};
  static auto columns(auto& row) {
    return std::tuple(Column{"name", row.name}, Column{"scope", row.id.scope},
                      Column{"charge_id", row.id.charge_id}, Column{"charge_hash", row.charge_hash},
                      Column{"idle_since", row.idle_since});
  }
};

}  // namespace idem::charges
