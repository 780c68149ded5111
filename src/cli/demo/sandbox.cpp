#include "cli/demo/sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/descriptor.h"

namespace ganglion::cli {
namespace {

Status write_whole(const char* path, const std::string& text) {
  const Descriptor file(open(path, O_WRONLY | O_CLOEXEC));
  if (file.valid() && write(file.get(), text.data(), text.size()) >= 0) return {};
  return errno_failure(fmt::format("cannot write {}", path));
}

Status leave_namespaces() {
  constexpr int kKinds = CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID;
  if (unshare(kKinds) == 0) return {};
  const std::string user = fmt::format("0 {} 1", geteuid());
  const std::string group = fmt::format("0 {} 1", getegid());
  if (unshare(kKinds | CLONE_NEWUSER) != 0)
    return errno_failure("the lab needs root, or a kernel that allows user namespaces");
  GANGLION_TRY(write_whole("/proc/self/setgroups", "deny"));
  GANGLION_TRY(write_whole("/proc/self/uid_map", user));
  return write_whole("/proc/self/gid_map", group);
}

Status mount_private_folders() {
  if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", "/run", "tmpfs", 0, nullptr) != 0) {
    return errno_failure("cannot mount a private /run");
  }
  // A container may refuse these, and the lab can do without them.
  mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
  mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_RDONLY, nullptr);
  return {};
}

// The child dies with this process. Its failure comes back through a pipe.
Status in_child(const std::function<Status()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno_failure("cannot make a pipe");
  Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) return errno_failure("cannot start the lab");
  if (child == 0) {
    reader = Descriptor();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The parent may have died before that, which leaves the pipe with no reader.
    pollfd orphaned{writer.get(), 0, 0};
    if (poll(&orphaned, 1, 0) != 0) _exit(1);
    const Status status = work();
    std::fflush(stdout);
    const bool is_told = write(writer.get(), status.message().data(), status.message().size()) >= 0;
    _exit(status.ok() && is_told ? 0 : 1);
  }
  writer = Descriptor();
  std::string message(4096, '\0');
  message.resize(std::max<ssize_t>(read(reader.get(), message.data(), message.size()), 0));
  int ending = 0;
  if (waitpid(child, &ending, 0) == child && ending == 0) return {};
  return {Code::kSystem, message.empty() ? "the lab was ended from outside" : message};
}

}  // namespace

Status run_in_sandbox(const std::function<Status()>& work) {
  return in_child([&]() -> Status {
    GANGLION_TRY(leave_namespaces());
    return in_child([&]() -> Status {
      GANGLION_TRY(mount_private_folders());
      return work();
    });
  });
}

}  // namespace ganglion::cli
