#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/config.h"

namespace ganglion {

struct LogSettings : ConfigSection {
  std::string level = "info";
  std::string format = "text";
  std::string file;  // Empty for standard error.
  ByteSize max_file_size{64 << 20};

  std::vector<Setting> settings() override;
};

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

struct LogField {
  LogField(std::string_view name, std::string_view text) : key(name), value(text) {}
  template <typename Number>
  requires std::integral<Number> || std::floating_point<Number> LogField(std::string_view name,
                                                                         Number number)
      : key(name), value(fmt::format("{}", number)), is_text(false) {}

  std::string_view key;
  std::string value;
  bool is_text = true;
};

// From here on a thread of its own writes the lines, so that a stalled reader stalls no caller: the
// oldest are dropped and counted. Call it before starting threads that log. Until then, lines go
// straight to standard error as text.
Status start_logging(const LogSettings& settings);

bool is_logged(Level level);
// One line, whatever the fields hold. Keep `message` constant and put what varies in the fields.
// Thread-safe.
void log_event(Level level, std::string_view message, std::initializer_list<LogField> fields = {});

}  // namespace ganglion
