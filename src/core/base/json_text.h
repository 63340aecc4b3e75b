#pragma once

#include <string_view>

#include "core/keys/canonical_json.h"

namespace idem {

// A parser is kept between calls, with its buffers, for documents up to this size.
inline constexpr std::size_t largest_kept_parser = std::size_t{256} * 1024;

// Feeds JSON text to `json`. False if the bytes are anything but one JSON value in UTF-8, and then `json`
// holds nothing of use. Throws if they are JSON nested too deep.
bool read_json_text(std::string_view bytes, CanonicalJson& json);

}  // namespace idem
