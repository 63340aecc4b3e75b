#include "settlement/formats.h"

namespace idem::settlement {

SettlementFormat read_format(pg::Session& session, std::string_view name) {
  static pg::Statement read{R"(
    SELECT type_columns, reference_columns, payment_reference_columns, provider_key_columns, line_id_columns,
           date_columns, time_zone_columns, amount_columns, debit_columns, currency_columns, net_amount_columns,
           net_debit_columns, net_currency_columns, capture_types, refund_types, chargeback_types, fee_types,
           other_types, decimal_mark, date_order
    FROM idempotency.all_settlement_formats WHERE name = $1)"};
  static pg::Statement list{
      "SELECT string_agg(name, ', ' ORDER BY name) FROM idempotency.all_settlement_formats"};
  const pg::Rows rows = session.run(read, name);
  if (rows.empty()) {
    throw Error(sqlstate::invalid_value,
                concat("format must be one of ", session.run(list).scalar<std::string_view>(), "; not \"",
                       name, "\""),
                "Add your own as a row of idempotency.settlement_formats.");
  }
  SettlementFormat format;
  std::array<Columns, 5> types;
  std::string_view mark;
  std::string_view order;
  rows.read_into(0, format.type, format.reference, format.payment_reference, format.provider_key,
                 format.line_id, format.date, format.time_zone, format.amount, format.debit, format.currency,
                 format.net_amount, format.net_debit, format.net_currency, types[0], types[1], types[2],
                 types[3], types[4], mark, order);
  for (std::size_t kind = 0; kind < types.size(); ++kind) {
    for (const std::string_view type : types.at(kind))
      format.kinds.emplace_back(type, static_cast<LineKind>(kind));
  }
  if (!mark.empty()) format.decimal_mark = mark.front();
  if (!order.empty()) format.date_order = order == "DMY" ? DateOrder::dmy : DateOrder::mdy;
  return format;
}

}  // namespace idem::settlement
