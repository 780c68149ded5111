#include "cli/show_text.h"

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string>

namespace ganglion::cli {

bool show_text(std::string_view text) {
  // A model can be led to emit escape sequences, which a terminal would obey.
  static const bool is_terminal = isatty(STDOUT_FILENO) == 1;
  std::string shown(text);
  if (is_terminal)
    std::erase_if(shown,
                  [](char c) { return static_cast<uint8_t>(c) < ' ' && c != '\n' && c != '\t'; });
  return std::fwrite(shown.data(), 1, shown.size(), stdout) == shown.size() &&
         std::fflush(stdout) == 0;
}

}  // namespace ganglion::cli
