#include "pg/installation.h"

#include "pg/call.h"
#include "pg/session.h"

namespace idem::pg {
namespace {

constexpr std::string_view library_version = IDEM_VERSION;

std::uint64_t changes_seen = 1;
std::uint64_t changes_checked = 0;

// Nothing announces a change to pg_extension, but every script of ours changes a function.
void watch_for_changes() {
  static bool watching = false;
  if (!watching)
    CacheRegisterSyscacheCallback(
        PROCOID, [](Datum, int, uint32) { ++changes_seen; }, 0);
  watching = true;
}

// Null if the extension is not installed. It calls the server unguarded.
const char* installed_version() {
  Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
  ScanKeyData condition;
  ScanKeyInit(&condition, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
              CStringGetDatum("idempotency"));
  SysScanDesc scan = systable_beginscan(catalog, ExtensionNameIndexId, true, nullptr, 1, &condition);
  const char* version = nullptr;
  if (HeapTuple row = systable_getnext(scan)) {
    bool is_null = false;
    version = TextDatumGetCString(
        heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(catalog), &is_null));
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return version;
}

std::string_view series_of(std::string_view version) { return version.substr(0, version.rfind('.')); }

class OutsideTheScript : Scoped {
 public:
  OutsideTheScript() { creating_extension = false; }
  ~OutsideTheScript() { creating_extension = previous_; }

 private:
  bool previous_ = creating_extension;
};

// For sql/updates/after.sql. The server takes what a script grants for part of the extension, and pg_dump
// would leave it out.
Datum outside_the_script(Call& /*call*/) {
  static Statement grant{"SELECT idempotency.renew_grants()"};
  const OutsideTheScript outside;
  Session().run(grant);
  return Call::nothing();
}

}  // namespace

void require_matching_version() {
  if (changes_checked == changes_seen || creating_extension || IsBinaryUpgrade) return;
  // News that arrives while the catalog is being read must not be overwritten.
  const std::uint64_t changes_before = changes_seen;
  const char* installed = guarded([] {
    watch_for_changes();
    return installed_version();
  });
  if (installed != nullptr && series_of(installed) != series_of(library_version)) {
    throw Error(sqlstate::wrong_installation,
                concat("the idempotency library is version ", library_version,
                       ", but the extension in this database is version ", installed),
                "Run ALTER EXTENSION idempotency UPDATE. If that has been done, reconnect, or restart the "
                "server if it preloads the library.");
  }
  changes_checked = changes_before;
}

}  // namespace idem::pg

IDEM_FUNCTION(idem_renew_grants, idem::pg::outside_the_script)
