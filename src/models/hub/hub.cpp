#include "models/hub/hub.h"

#include <fcntl.h>

#include <cctype>
#include <thread>

#include "base/atomic_file.h"
#include "base/environment.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "models/hub/checksum.h"
#include "models/hub/http.h"
#include "models/json.h"

namespace ganglion::models {
namespace {

constexpr int kAttempts = 4;
constexpr size_t kSha256Digits = 64;
constexpr size_t kBlobIdDigits = 40;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 50;

template <typename Attempt>
Status with_retries(std::chrono::milliseconds pause, const Attempt& attempt) {
  Status status = attempt();
  for (int count = 1; count < kAttempts && status.code() == Code::kNetwork; ++count) {
    std::this_thread::sleep_for(pause);
    status = attempt();
  }
  return status;
}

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

// Appends to `out` what it lacks of `file`.
Status fetch_rest(HttpRequest request, const RemoteFile& file, const Descriptor& out,
                  const std::string& path, const Progress& progress) {
  auto have = static_cast<uint64_t>(lseek(out.get(), 0, SEEK_END));
  if (have == file.size) return {};
  request.from_byte = have < file.size ? have : 0;
  const std::string task = "downloading " + file.name;
  GANGLION_TRY(http_stream(request, [&](uint64_t offset, std::string_view bytes) -> Status {
    if (offset != have && ftruncate(out.get(), static_cast<off_t>(offset)) != 0)
      return errno_failure("cannot write " + path);
    have = offset + bytes.size();
    if (have > file.size)
      return invalid("the server sent more than the {} bytes listed", with_commas(file.size));
    progress(task, have, file.size);
    return write_all(out, {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, path);
  }));
  if (have < file.size) return failure(Code::kNetwork, "the transfer ended early");
  return {};
}

Status verify(const RemoteFile& file, const std::string& path) {
  GANGLION_ASSIGN(const MappedFile mapped, MappedFile::open(path));
  const std::string actual =
      (file.checksum.size() == kSha256Digits ? sha256 : git_blob_id)(mapped.bytes());
  if (actual == file.checksum) return {};
  unlink(path.c_str());
  return invalid("its checksum is {}, not {}; the copy was discarded", actual, file.checksum);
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
  const Descriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!out.valid()) return errno_failure("cannot create " + path);
  const HttpRequest request{
      fmt::format("{}/{}/resolve/main/{}", endpoint, repository, url_escaped(file.name)), token};
  const Status fetched =
      with_retries(retry_pause, [&] { return fetch_rest(request, file, out, path, progress); });
  return (fetched.ok() ? verify(file, path) : with_advice(fetched))
      .within("cannot download " + file.name);
}

}  // namespace ganglion::models
