// Enumerations as the words that SQL uses for them.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/base/error.h"

namespace idem {

// Specialize with an array of the names, in the enumeration's order.
template <class Enum>
inline constexpr std::array<std::string_view, 0> names{};

template <class Enum>
concept Named = !names<Enum>.empty();

template <Named Enum>
std::string_view name_of(Enum value) {
  return names<Enum>.at(static_cast<std::size_t>(value));
}

// Throws an error that lists the names. `allowed` picks those that may be given.
template <Named Enum, class Allowed = bool (*)(Enum)>
Enum parse_name(
    std::string_view text, std::string_view what, Allowed allowed = [](Enum) { return true; }) {
  const auto* const found = std::ranges::find(names<Enum>, text);
  const auto value = static_cast<Enum>(found - names<Enum>.begin());
  if (found != names<Enum>.end() && allowed(value)) return value;
  std::string list;
  for (std::size_t index = 0; index < names<Enum>.size(); ++index) {
    if (allowed(static_cast<Enum>(index))) list += concat(list.empty() ? "" : ", ", names<Enum>[index]);
  }
  throw Error(sqlstate::invalid_value, concat(what, " must be one of ", list, "; not \"", text, "\""));
}

template <class... Words>
constexpr auto words(Words... word) {
  return std::array<std::string_view, sizeof...(Words)>{word...};
}

}  // namespace idem
