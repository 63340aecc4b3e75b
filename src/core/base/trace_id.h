#pragma once

#include <string_view>

namespace idem {

// The trace id inside a W3C traceparent (version-traceid-parentid-flags). Any other text is its own id.
inline std::string_view trace_id_of(std::string_view text) {
  constexpr std::string_view shape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  // Later versions may add fields after another dash.
  if (text.size() < shape.size() || (text.size() > shape.size() && text[shape.size()] != '-')) return text;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const bool is_hex = (text[i] >= '0' && text[i] <= '9') || (text[i] >= 'a' && text[i] <= 'f');
    if (shape[i] == '-' ? text[i] != '-' : !is_hex) return text;
  }
  return text.substr(3, 32);
}

}  // namespace idem
