#include "base/log.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>

#include "base/json_text.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/timestamp.h"

namespace ganglion {
namespace {

constexpr std::array<const char*, 4> kLevels{"debug", "info", "warning", "error"};
constexpr size_t kQueuedLines = 2048;
constexpr size_t kKeptFiles = 3;
constexpr size_t kMaxFieldBytes = 1024;

const Config::Registration<LogSettings> kRegistration;

struct Log {
  Level least = Level::kInfo;
  bool is_json = false;
  std::shared_ptr<spdlog::details::thread_pool> writer;  // Writes what is left when destroyed.
  std::shared_ptr<spdlog::logger> logger;
  std::unique_ptr<ScrapeHook> count_drops;
};

Counter dropped_lines() {
  return {"ganglion_log_lines_dropped_total", "Log lines that the writer fell behind on"};
}

Log& the_log() {
  // Made first, so that the metrics outlive the hook.
  [[maybe_unused]] static const Counter kDropped = dropped_lines();
  static Log log;
  return log;
}

std::string json_line(Level level, std::string_view message,
                      std::initializer_list<LogField> fields) {
  JsonObject line;
  line.add("time", rfc3339(std::chrono::system_clock::now(), 3))
      .add("level", kLevels[static_cast<size_t>(level)])
      .add("message", message);
  for (const LogField& field : fields) {
    line.raw(field.key,
             field.is_text ? json_string(field.value.substr(0, kMaxFieldBytes)) : field.value);
  }
  return line.str();
}

std::string text_line(Level level, std::string_view message,
                      std::initializer_list<LogField> fields) {
  std::string line = fmt::format("{} {} {}", rfc3339(std::chrono::system_clock::now(), 3),
                                 kLevels[static_cast<size_t>(level)], printable(message));
  for (const LogField& field : fields) {
    const std::string value = printable(field.value.substr(0, kMaxFieldBytes));
    const bool is_word = !value.empty() && value.find_first_of(" \"=") == std::string::npos;
    line += fmt::format(" {}={}", field.key, is_word ? value : json_string(value));
  }
  return line;
}

}  // namespace

std::vector<Setting> LogSettings::settings() {
  return {{.key = "logging.level",
           .help = "The least that is logged",
           .target = &level,
           .choices = {kLevels.begin(), kLevels.end()}},
          {.key = "logging.format",
           .help = "How a line is written",
           .target = &format,
           .choices = {"text", "json"}},
          {"logging.file", "A file to write in place of standard error", &file},
          {"logging.max_file_size", "The size at which the file is rotated; 3 old ones are kept",
           &max_file_size, 4096}};
}

Status start_logging(const LogSettings& settings) {
  const auto* level = std::find(kLevels.begin(), kLevels.end(), settings.level);
  if (level == kLevels.end()) return invalid("'{}' is not a log level", settings.level);
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  try {
    if (!settings.file.empty()) {
      sink = std::make_shared<spdlog::sinks::rotating_file_sink_mt>(
          settings.file, settings.max_file_size.bytes, kKeptFiles);
    }
  } catch (const spdlog::spdlog_ex& error) {
    return failure(Code::kSystem, "logging.file: {}", error.what());
  }
  Log& log = the_log();
  log.least = static_cast<Level>(level - kLevels.begin());
  log.is_json = settings.format == "json";
  log.writer = std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  log.logger = std::make_shared<spdlog::async_logger>(
      "", sink, log.writer, spdlog::async_overflow_policy::overrun_oldest);
  log.count_drops = std::make_unique<ScrapeHook>([writer = log.writer] {
    dropped_lines().raise_to(static_cast<double>(writer->overrun_counter()));
  });
  log.logger->set_pattern("%v");
  log.logger->flush_on(spdlog::level::info);
  return {};
}

bool is_logged(Level level) { return level >= the_log().least; }

void log_event(Level level, std::string_view message, std::initializer_list<LogField> fields) {
  if (!is_logged(level)) return;
  const Log& log = the_log();
  const std::string line = (log.is_json ? json_line : text_line)(level, message, fields);
  if (log.logger) {
    log.logger->log(spdlog::level::info, spdlog::string_view_t(line));
  } else {
    std::fputs((line + '\n').c_str(), stderr);
  }
}

}  // namespace ganglion
