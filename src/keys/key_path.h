// The few operations on a key's row. The store calls the writing ones only while it holds the key's lock
// and has seen no rival. Each of those returns false if the row has changed all the same.
#pragma once

#include "keys/key_table.h"
#include "pg/session.h"

namespace idem::keys {

class KeyPath : pg::Scoped {
 public:
  virtual ~KeyPath() noexcept(false) = default;

  // As a SELECT in this transaction would see it.
  virtual std::optional<KeyVersion> read(const KeyId& id) = 0;
  // The latest version, given what the probe found.
  virtual std::optional<KeyVersion> read_latest(const KeyId& id, const KeyVersion& probed) = 0;

  virtual bool insert(const KeyRow& row) = 0;
  virtual bool update(const KeyVersion& old, const KeyRow& row) = 0;
  virtual bool remove(const KeyVersion& old) = 0;
};

// Through SQL statements, which respect whatever has been added to the table.
class GeneralPath final : public KeyPath {
 public:
  std::optional<KeyVersion> read(const KeyId& id) override;
  std::optional<KeyVersion> read_latest(const KeyId& id, const KeyVersion& probed) override;
  bool insert(const KeyRow& row) override;
  bool update(const KeyVersion& old, const KeyRow& row) override;
  bool remove(const KeyVersion& old) override;

 private:
  std::optional<KeyVersion> select(const KeyId& id, Snapshot snapshot);
  bool write(pg::Statement& statement, const KeyRow& row, TransactionId old_writer);

  pg::Session session_;
};

}  // namespace idem::keys
