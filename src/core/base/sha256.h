#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>

namespace idem {

using Digest = std::array<char, 32>;

inline std::string_view bytes_of(const Digest& digest) { return {digest.data(), digest.size()}; }

// The SHA-256 of the pieces, one after another.
Digest sha256(std::initializer_list<std::string_view> pieces);

std::string to_hex(std::string_view bytes);

}  // namespace idem
