// Whether this library fits the version of the SQL objects in this database.
#pragma once

namespace idem::pg {

// Throws unless the two versions differ in their last number at most. Only such versions give every column
// and argument the same meaning. It reads the catalog only when some function has changed since it last did.
void require_matching_version();

}  // namespace idem::pg
