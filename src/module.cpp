// What happens when the server loads the library.
#include "maintenance/launcher.h"
#include "pg/distribution.h"
#include "pg/settings.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier): the server's name for it

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  idem::pg::define_settings();
  idem::pg::watch_citus_planner();
  if (process_shared_preload_libraries_in_progress) idem::maintenance::launch_at_boot();
}
}
