// A simulated acquirer. It knows nothing of the database, and will book the same refund twice if asked twice.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "simulator/book.h"
#include "simulator/profile.h"
#include "simulator/tally.h"

namespace simulator {

struct Answer {
  std::string result;  // as idem_attempt_finish takes it
  std::optional<std::string> reference{};
  std::optional<std::string> code{};
};

enum class Health : std::uint8_t { up, slow, refusing, silent };

class Acquirer {
 public:
  Acquirer(Profile profile, std::uint64_t seed, Tally& faults)
      : profile_(std::move(profile)), seed_(seed), faults_(faults) {}

  Answer send(const Request& request, Time send_by);
  Answer find(const std::string& provider_key);

  void set_health(Health health) { health_ = health; }
  void set_declines(double share) { declines_ = share; }
  [[nodiscard]] const Profile& profile() const { return profile_; }
  // The entries from a position on.
  Book book(std::size_t from = 0);
  // Processes every request that is still on its way.
  void close_day();

 private:
  struct Reply {
    Answer answer;
    Duration delay;
  };
  struct KeyRecord {
    int calls = 0;
    std::optional<Time> accepted_at;
    bool acknowledged = false;
    std::optional<std::size_t> entry;
  };

  Reply receive(const Request& request, Time send_by);
  Reply accept(const Request& request, Time send_by, Dice& dice);
  std::optional<Reply> network_failure(Dice& dice);
  Answer process(const Request& request);
  void catch_up(Time now);
  [[nodiscard]] std::string decline_code(const Request& request) const;
  [[nodiscard]] Answer answer_from(const KeyRecord& record, const char* otherwise) const;

  const Profile profile_;
  const std::uint64_t seed_;
  Tally& faults_;
  std::atomic<Health> health_ = Health::up;
  std::atomic<double> declines_ = profile_.faults.declined;
  std::mutex mutex_;
  Book book_;
  std::unordered_map<std::string, KeyRecord> keys_;
  std::multimap<Time, Request> delayed_;
};

}  // namespace simulator
