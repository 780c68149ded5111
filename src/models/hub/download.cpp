#include "models/hub/download.h"

#include <fcntl.h>

#include <thread>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "models/hub/checksum.h"

namespace ganglion::models {
namespace {

constexpr int kAttempts = 4;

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

Status with_retries(std::chrono::milliseconds pause, const std::function<Status()>& attempt) {
  Status status = attempt();
  for (int count = 1; count < kAttempts && status.code() == Code::kNetwork; ++count) {
    std::this_thread::sleep_for(pause);
    status = attempt();
  }
  return status;
}

Status download_file(const HttpRequest& request, const RemoteFile& file, const std::string& path,
                     std::chrono::milliseconds retry_pause, const Progress& progress) {
  const Descriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!out.valid()) return errno_failure("cannot create " + path);
  GANGLION_TRY(
      with_retries(retry_pause, [&] { return fetch_rest(request, file, out, path, progress); }));
  return verify(file, path);
}

}  // namespace ganglion::models
