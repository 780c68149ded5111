#pragma once

#include <string_view>

namespace ganglion::cli {

// Writes a model's text to standard output at once. Returns false if that fails.
bool show_text(std::string_view text);

}  // namespace ganglion::cli
