// Two ways to read and write a key's row. The store writes only while it holds the key's lock and has seen no
// rival. A write returns false if the row has changed all the same.
#pragma once

#include "keys/key_table.h"

namespace idem::keys {

// Through SQL statements, which respect whatever has been added to the table.
struct GeneralPath {
  // As a SELECT in this transaction would see it.
  static std::optional<KeyVersion> read(const KeyId& id);
  static std::optional<KeyVersion> read_latest(const KeyId& id);
  static bool insert(const KeyRow& row);
  static bool update(const KeyVersion& old, const KeyRow& row);
  static bool remove(const KeyVersion& old);
};

// Straight through the table and index access methods. Only for a table that is as installed.
class FastPath : pg::Scoped {
 public:
  explicit FastPath(KeyTable& table) : table_(table) {}
  ~FastPath() noexcept(false);

  std::optional<KeyVersion> read(const KeyId& id) { return table_.read(id); }
  bool insert(const KeyRow& row);
  bool update(const KeyVersion& old, const KeyRow& row);
  bool remove(const KeyVersion& old);

 private:
  TupleTableSlot* slot_with(const KeyRow& row);
  ResultRelInfo* open_indexes();

  KeyTable& table_;
  EState* executor_ = nullptr;
  ResultRelInfo* target_ = nullptr;
};

}  // namespace idem::keys
