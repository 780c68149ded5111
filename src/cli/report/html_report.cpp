#include "cli/report/html_report.h"

#include <filesystem>

#include "serve/dashboard/page.h"

namespace ganglion::cli {

Result<AtomicFile> create_html_file(const std::string& path,
                                    const std::vector<std::string>& inputs) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (const fs::file_status found = fs::symlink_status(path, ignored);
      fs::exists(found) && !fs::is_regular_file(found)) {
    return invalid("--html: {} is not a plain file; - is standard output", path);
  }
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, ignored))
      return invalid("--html: {} is an input, and would be overwritten", path);
  }
  return AtomicFile::create(path);
}

std::string as_html(const Report& report, const std::string& capture,
                    const serve::dashboard::CaptureProfile& traffic) {
  const std::string name =
      capture == "-" ? "standard input" : std::filesystem::path(capture).filename().string();
  return serve::dashboard::report_page(JsonObject()
                                           .add("capture", name)
                                           .add("traffic", traffic.json())
                                           .raw("analysis", as_json(report)))
      .html;
}

}  // namespace ganglion::cli
