#include "webhooks/deliveries.h"

#include "pg/payload.h"

namespace idem::webhooks {
namespace {

// The strings of an object, and of the lists in it. Anything else is no header.
std::vector<Header> headers_of(pg::Json headers) {
  std::vector<Header> found;
  pg::guarded([&] {
    Jsonb* root = DatumGetJsonbP(headers.datum);
    if (!JB_ROOT_IS_OBJECT(root)) return;
    JsonbIterator* iterator = JsonbIteratorInit(&root->root);
    JsonbValue item;
    std::string_view name;
    int depth = 0;
    for (JsonbIteratorToken token{}; (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE;) {
      CHECK_FOR_INTERRUPTS();
      if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT) ++depth;
      if (token == WJB_END_ARRAY || token == WJB_END_OBJECT) --depth;
      if (token > WJB_ELEM || item.type != jbvString) continue;
      const std::string_view text(item.val.string.val, item.val.string.len);
      if (token == WJB_KEY && depth == 1) name = text;
      if ((token == WJB_VALUE && depth == 1) || (token == WJB_ELEM && depth == 2))
        found.push_back({name, text});
    }
  });
  return found;
}

}  // namespace

Delivery delivery_of(const pg::Call& call, int first) {
  const pg::Payload body(call, first + 1, "body");
  if (body.kind() == pg::Payload::Kind::jsonb) {
    throw Error(sqlstate::wrong_type, "body must not be jsonb, which has lost the bytes that were signed",
                "Pass the raw body as bytea or text, before any JSON parser has seen it.");
  }
  const std::optional<pg::Json> headers = pg::limited_json(call, first, "headers");
  return {.headers = headers ? headers_of(*headers) : std::vector<Header>{},
          .body = body.kind() == pg::Payload::Kind::null ? "" : body.bytes(),
          .url = call.optional<std::string_view>(first + 2)};
}

Scheme read_scheme(pg::Session& session, std::string_view name) {
  static pg::Statement read_own{R"(
    SELECT secret_encoding, signature_encoding, header, prefix, timestamp_header, signed_text
    FROM idempotency.all_webhook_schemes WHERE name = $1)"};
  static pg::Statement list{
      "SELECT string_agg(name, ', ' ORDER BY name) FROM idempotency.all_webhook_schemes"};
  if (name == "stripe") return {SchemeKind::stripe, Encoding::text, Encoding::hex};
  if (name == "standard_webhooks") return {SchemeKind::standard_webhooks, Encoding::base64, Encoding::base64};
  if (name == "adyen") return {SchemeKind::adyen, Encoding::hex, Encoding::base64};

  const pg::Rows rows = session.run(read_own, name);
  if (rows.empty()) {
    // The name isn't repeated: it may be a secret in the wrong place.
    throw Error(sqlstate::invalid_value,
                concat("the scheme must be one of adyen, standard_webhooks, stripe, ",
                       session.run(list).scalar<std::string_view>()),
                "Add your own as a row of idempotency.webhook_schemes.");
  }
  Scheme scheme;
  rows.read_into(0, scheme.secret_encoding, scheme.signature_encoding, scheme.header, scheme.prefix,
                 scheme.timestamp_header, scheme.signed_text);
  return scheme;
}

Error no_such_endpoint() {
  return {sqlstate::no_such_thing, "there is no webhook endpoint of that name",
          "Add a row to idempotency.webhook_endpoints."};
}

}  // namespace idem::webhooks
