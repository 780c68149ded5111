#include "rules/enforce/place.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <tuple>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/text.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

constexpr const char* kRunRoot = "/run/ganglion-rules";
constexpr char kSlash = '\\';  // Stands for one in a file's name.

// A cookie is never used again before a reboot, as an inode's number is.
uint64_t namespace_number() {
  const Descriptor probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  if (getsockopt(probe.get(), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) == 0) return cookie;
  struct stat space {};
  stat("/proc/thread-self/ns/net", &space);
  return space.st_ino;
}

// Under systemd the folder is the service's, which must be able to use what root has just made.
void give_to_folders_owner(const Descriptor& made) {
  struct stat root {};
  if (!made.valid() || geteuid() != 0 || stat(kRunRoot, &root) != 0 || root.st_uid == 0) return;
  std::ignore = fchown(made.get(), root.st_uid, root.st_gid);
}

Result<Descriptor> open_lock(const std::string& path) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  Descriptor lock(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0600));
  give_to_folders_owner(lock);
  if (!lock.valid() && errno == EEXIST) lock = Descriptor(open(path.c_str(), kFlags));
  if (!lock.valid()) return errno_failure("rules need root: cannot open " + path);
  return lock;
}

}  // namespace

Result<std::string> run_folder() {
  std::string folder = fmt::format("{}/{}", kRunRoot, namespace_number());
  for (const char* path : {kRunRoot, folder.c_str()}) {
    if (mkdir(path, 0700) == 0) {
      give_to_folders_owner(Descriptor(open(path, O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW)));
    } else if (errno != EEXIST) {
      return errno_failure(fmt::format("rules need root: cannot make {}", path));
    }
  }
  return folder;
}

int64_t boot_time_ns(Seconds from_now) {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec + static_cast<int64_t>(from_now.count() * 1e9);
}

// Not an AtomicFile: these end with the boot, so waiting for a disk would only delay a rule.
Status replace_file(const std::string& path, std::string_view content) {
  const std::string draft = path + "~";
  unlink(draft.c_str());  // A dead writer's may be another user's.
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // The folder keeps others out. The file stays its writer's, for read_if_trusted().
  if (!file.valid() || fchmod(file.get(), 0644) != 0) return errno_failure("cannot create " + path);
  GANGLION_TRY(
      write_all(file, {reinterpret_cast<const uint8_t*>(content.data()), content.size()}, path));
  if (std::rename(draft.c_str(), path.c_str()) != 0) return errno_failure("cannot write " + path);
  return {};
}

Result<std::string> read_if_there(const std::string& path) {
  Result<std::string> text = read_file(path, size_t{64} << 20);
  if (text.status().code() == Code::kNotFound) return std::string();
  return text;
}

Result<std::string> read_if_trusted(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  if (!file.valid() && errno == ENOENT) return std::string();
  struct stat facts {};
  if (!file.valid() || fstat(file.get(), &facts) != 0) return errno_failure("cannot open " + path);
  if (facts.st_uid != 0 && facts.st_uid != geteuid()) {
    return failure(Code::kSystem, "user {0} made these rules; use sudo -u '#{0}'", facts.st_uid);
  }
  return read_if_there(fmt::format("/proc/self/fd/{}", file.get()));
}

Result<Descriptor> claim(const std::string& path) {
  GANGLION_ASSIGN(Descriptor file, open_lock(path));
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fcntl(file.get(), F_OFD_SETLK, &whole) == 0) return file;
  if (errno != EAGAIN && errno != EACCES) return errno_failure("cannot lock " + path);
  return failure(Code::kMismatch, "another process holds {}", path);
}

bool is_claimed(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return file.valid() && fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

Result<Place> Place::of(std::string back_end, std::string interface) {
  constexpr size_t kLongestName = 200;
  if (interface.empty() || interface.size() > kLongestName || printable(interface) != interface ||
      interface.find_first_of("\\\n\t") != std::string::npos) {
    return invalid("an interface's name must be 1 to {} bytes of plain text", kLongestName);
  }
  Place place;
  GANGLION_ASSIGN(place.folder_, run_folder());
  place.back_end_ = std::move(back_end);
  place.interface_ = std::move(interface);
  return place;
}

Result<std::vector<Place>> Place::all_with(std::string_view ending) {
  GANGLION_ASSIGN(const std::string folder, run_folder());
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return errno_failure("rules need root: cannot read " + folder);
  std::vector<Place> places;
  while (const dirent* entry = readdir(listing.get())) {
    std::string name = entry->d_name;
    const size_t at = name.find('@');
    if (at == std::string::npos || !name.ends_with(ending)) continue;
    std::replace(name.begin(), name.end(), kSlash, '/');
    Place place;
    place.folder_ = folder;
    place.back_end_ = name.substr(0, at);
    place.interface_ = name.substr(at + 1, name.size() - ending.size() - at - 1);
    places.push_back(std::move(place));
  }
  return places;
}

std::string Place::file(std::string_view ending) const {
  std::string name = interface_;
  std::replace(name.begin(), name.end(), '/', kSlash);
  return fmt::format("{}/{}@{}{}", folder_, back_end_, name, ending);
}

Result<Descriptor> Place::take_turn() const {
  const std::string path = fmt::format("{}/{}.lock", folder_, back_end_);
  GANGLION_ASSIGN(Descriptor lock, open_lock(path));
  while (flock(lock.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return errno_failure("cannot lock " + path);
  }
  return lock;
}

std::optional<int64_t> Place::due() const {
  const Result<std::string> text = read_if_there(file(".due"));
  if (text.ok() && text->empty()) return std::nullopt;
  return text.ok() ? static_cast<int64_t>(number_after(*text, "")) : 0;
}

Status Place::set_due(std::optional<int64_t> time_ns) const {
  if (time_ns) return replace_file(file(".due"), fmt::format("{}\n", *time_ns));
  unlink(file(".due").c_str());
  return {};
}

}  // namespace ganglion::rules
