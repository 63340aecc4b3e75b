// Numbers in the report.
#pragma once

#include <iomanip>
#include <sstream>

#include "simulator/basics.h"

namespace simulator {

inline std::string decimal(double value, int places = 2) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(places) << value;
  return text.str();
}

inline std::string seconds_text(Duration duration) { return decimal(in_seconds(duration)) + " s"; }

}  // namespace simulator
