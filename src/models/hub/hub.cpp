#include "models/hub/hub.h"

#include <cctype>

#include "base/environment.h"
#include "base/text.h"
#include "models/json.h"

namespace ganglion::models {
namespace {

constexpr size_t kBlobIdDigits = 40;

Status with_advice(const Status& status) {
  if (!status.message().starts_with("HTTP 401") && !status.message().starts_with("HTTP 403"))
    return status;
  return failure(status.code(), "{}. Check the name; a private or gated repository needs HF_TOKEN",
                 status.message());
}

std::string url_escaped(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    const auto byte = static_cast<uint8_t>(c);
    const bool plain = std::isalnum(byte) != 0 || c == '.' || c == '-' || c == '_';
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

Result<RemoteFile> read_entry(const Json& entry) {
  const bool large = !entry["lfs"].is_null();
  const Json content = large ? entry["lfs"] : entry;
  RemoteFile file{entry["path"].text(), content["size"].count().value_or(UINT64_MAX),
                  content["oid"].text()};
  // The checksum becomes a file name, so it must be nothing else.
  if (file.size > kMaxFileBytes ||
      file.checksum.size() != (large ? kSha256Digits : kBlobIdDigits) ||
      file.checksum.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return invalid("{} has no valid size and checksum; a gated repository needs HF_TOKEN",
                   file.name);
  }
  return file;
}

}  // namespace

Hub Hub::from_environment() {
  Hub hub;
  if (const std::string endpoint = first_variable({"HF_ENDPOINT"}); !endpoint.empty()) {
    hub.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
  }
  hub.token = trimmed(first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
  return hub;
}

Result<std::vector<RemoteFile>> Hub::list(const std::string& repository) const {
  std::vector<RemoteFile> files;
  const Status status = with_retries(retry_pause, [&]() -> Status {
    GANGLION_ASSIGN(
        const std::string body,
        http_fetch({fmt::format("{}/api/models/{}/tree/main", endpoint, repository), token}));
    GANGLION_ASSIGN(const Json listing, Json::parse(body));
    for (const Json& entry : listing.elements()) {
      if (entry["type"].text() != "file") continue;
      GANGLION_ASSIGN(files.emplace_back(), read_entry(entry));
    }
    return {};
  });
  GANGLION_TRY(with_advice(status).within("cannot list its files"));
  return files;
}

Status Hub::download(const std::string& repository, const RemoteFile& file, const std::string& path,
                     const Progress& progress) const {
  const HttpRequest request{
      fmt::format("{}/{}/resolve/main/{}", endpoint, repository, url_escaped(file.name)), token};
  return with_advice(download_file(request, file, path, retry_pause, progress))
      .within("cannot download " + file.name);
}

}  // namespace ganglion::models
