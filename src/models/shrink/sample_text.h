#pragma once

#include <string_view>

namespace ganglion::models {

// Two short, model-written mixes of prose, dialogue, code and data, which share no passage. The
// first chooses what to keep, and the second judges the result.
std::string_view calibration_text();
std::string_view evaluation_text();

}  // namespace ganglion::models
