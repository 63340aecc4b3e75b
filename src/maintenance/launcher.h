#pragma once

namespace idem::maintenance {

// Call unguarded, while the library is being preloaded.
void launch_at_boot();

// Tells the launcher that this database is in use, and starts it if it isn't running.
void note_use();

// What every function that writes does first.
void begin_write(const char* function);

// The same, for one that writes to a table that Citus leaves on the coordinator.
void begin_coordinator_write(const char* function);

}  // namespace idem::maintenance
