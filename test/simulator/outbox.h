// The webhooks that one acquirer has yet to send. It repeats, delays and drops them, and a forger adds
// others.
#pragma once

#include "simulator/acquirer.h"
#include "simulator/notice.h"

namespace simulator {

enum class Signature : std::uint8_t { right, other_secret, other_content };

struct Letter {
  Notice truth;
  Signature signature = Signature::right;
};

class Outbox {
 public:
  Outbox(Acquirer& sender, std::uint64_t seed, Tally& faults);

  // The next letter that is due by then.
  std::optional<Letter> take(Time due_by);
  // It was not acknowledged.
  void put_back(const Letter& letter);
  [[nodiscard]] Delivery seal(const Letter& letter) const;

  Acquirer& acquirer;
  // Random, since in a drill it opens an endpoint of somebody's database.
  const std::string secret;

 private:
  void plan(const Notice& notice);

  const std::uint64_t seed_;
  Tally& faults_;
  std::mutex mutex_;
  std::size_t cursor_ = 0;
  std::unordered_map<std::string, Entry> payments_;
  std::multimap<Time, Letter> letters_;
};

}  // namespace simulator
