#pragma once

#include "base/atomic_file.h"
#include "cli/report/report.h"
#include "serve/dashboard/capture_profile.h"

namespace ganglion::cli {

// Fails for a path that is one of `inputs`, or is there and is no plain file.
Result<AtomicFile> create_html_file(const std::string& path,
                                    const std::vector<std::string>& inputs);

// The dashboard's view of a capture, as one document. It holds the file's name but not its folder.
std::string as_html(const Report& report, const std::string& capture,
                    const serve::dashboard::CaptureProfile& traffic);

}  // namespace ganglion::cli
