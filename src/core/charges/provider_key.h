// The key that an acquirer knows a command by.
#pragma once

#include <algorithm>

#include "core/base/sha256.h"
#include "core/base/types.h"

namespace idem {

// The same command always gets the same key, so the acquirer deduplicates it even if a failover has lost all
// record of the first call. The seed keeps installations that share an acquirer's account apart. Keys that
// are in flight depend on this, so it never changes.
inline Uuid provider_key_for(const Uuid& seed, std::string_view scope, std::string_view charge_id,
                             std::string_view name) {
  constexpr std::string_view separator{"\0", 1};  // which no text can hold
  const Digest digest = sha256({{reinterpret_cast<const char*>(seed.bytes.data()), seed.bytes.size()},
                                scope,
                                separator,
                                charge_id,
                                separator,
                                name});
  Uuid key;
  std::copy_n(digest.begin(), key.bytes.size(), key.bytes.begin());
  key.bytes[6] = (key.bytes[6] & 0x0fU) | 0x80U;  // version 8
  key.bytes[8] = (key.bytes[8] & 0x3fU) | 0x80U;
  return key;
}

}  // namespace idem
