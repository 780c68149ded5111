#pragma once

#include <chrono>

#include "models/hub/http.h"
#include "models/progress.h"

namespace ganglion::models {

constexpr size_t kSha256Digits = 64;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 50;

struct RemoteFile {
  std::string name;
  uint64_t size = 0;
  std::string checksum;  // 64 hexadecimal digits of SHA-256, or the 40 of a Git blob id.
};

// Up to 4 attempts, for as long as they fail with Code::kNetwork.
Status with_retries(std::chrono::milliseconds pause, const std::function<Status()>& attempt);

// Makes `path` a verified copy of `file`, continuing from whatever part is there. An interrupted
// copy is kept for next time; one with a wrong checksum is removed.
Status download_file(const HttpRequest& request, const RemoteFile& file, const std::string& path,
                     std::chrono::milliseconds retry_pause, const Progress& progress);

}  // namespace ganglion::models
