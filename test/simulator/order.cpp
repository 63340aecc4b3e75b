#include "simulator/order.h"

#include <array>

namespace simulator {

Order::Order(std::uint64_t seed, std::size_t number) : id("order-" + std::to_string(number)) {
  constexpr std::array currencies{"USD", "EUR", "JPY", "KWD"};
  Dice dice(seed, id);
  amount = 100 + dice.below(50'000);
  currency = currencies.at(dice.below(currencies.size()));
  auto_capture = dice.chance(0.6);
  impatient = dice.chance(0.3);

  if (!auto_capture && dice.chance(0.25)) {
    commands.push_back({"void", "cancel", {}});
    return;
  }
  const std::int64_t taken = auto_capture || dice.chance(0.7) ? amount : amount / 2;
  if (!auto_capture) commands.push_back({"capture", "ship", taken});
  if (!dice.chance(0.2)) return;
  commands.push_back({"refund", "return-1", taken / 3});
  if (dice.chance(0.3)) commands.push_back({"refund", "return-2", taken - taken / 3});
}

}  // namespace simulator
