#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "models/hub/download.h"

namespace ganglion::models {

// A Hugging Face hub. A repository is "owner/name", already checked; its main branch is read.
struct Hub {
  std::string endpoint = "https://huggingface.co";
  std::string token;
  std::chrono::milliseconds retry_pause{1000};

  // From HF_ENDPOINT, and HF_TOKEN or HUGGING_FACE_HUB_TOKEN.
  static Hub from_environment();

  // The files at the top of the repository.
  Result<std::vector<RemoteFile>> list(const std::string& repository) const;

  // Makes `path` a verified copy of `file`, continuing from whatever part is there. An interrupted
  // copy is kept for next time; one with a wrong checksum is removed.
  Status download(const std::string& repository, const RemoteFile& file, const std::string& path,
                  const Progress& progress) const;
};

}  // namespace ganglion::models
