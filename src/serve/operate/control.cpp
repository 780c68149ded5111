#include "serve/operate/control.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <set>

#include "base/file.h"

// A request is an operation's name, a newline and JSON. The reply is a digit for the Code, and then
// JSON or a message. Each ends when its sender shuts down.
namespace ganglion::serve {
namespace {

constexpr std::string_view kSocketName = "/ganglion-agent.sock";
constexpr size_t kMaxControlRequest = 4 << 20;
constexpr size_t kMaxControlReply = 256 << 20;

Descriptor local_socket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

// Runs bind() or connect(). A path that is too long for an address goes by way of the open folder.
int at_socket(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket,
              const std::string& folder) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const Descriptor opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!opened.valid()) return -1;
  std::string path = folder + std::string(kSocketName);
  if (path.size() >= sizeof address.sun_path) {
    path = fmt::format("/proc/self/fd/{}{}", opened.get(), kSocketName);
  }
  path.copy(address.sun_path, path.size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

void set_patience(const Descriptor& socket, time_t seconds) {
  const timeval limit{seconds, 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
  }
}

Status send_whole(const Descriptor& socket, std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return errno_failure("cannot send to the agent");
    text.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  shutdown(socket.get(), SHUT_WR);
  return {};
}

Result<std::string> receive_whole(const Descriptor& socket, size_t limit) {
  std::string text;
  for (std::array<char, 16384> piece{}; text.size() <= limit;) {
    const ssize_t size = recv(socket.get(), piece.data(), piece.size(), 0);
    if (size == 0) return text;
    if (size < 0 && errno != EINTR) return errno_failure("the agent did not answer");
    text.append(piece.data(), std::max<ssize_t>(size, 0));
  }
  return invalid("the message is over {} bytes", limit);
}

// Root also looks for the one that systemd runs, as the package's user.
bool is_our_agent(uid_t owner) {
  if (owner == geteuid()) return true;
  if (geteuid() != 0) return false;
  const passwd* service = getpwnam("ganglion");
  return service != nullptr && service->pw_uid == owner;
}

}  // namespace

Result<std::unique_ptr<ControlSocket>> ControlSocket::open(const std::string& state_dir,
                                                           const Operated& on) {
  std::unique_ptr<ControlSocket> control(new ControlSocket());
  control->path_ = state_dir + std::string(kSocketName);
  control->socket_ = local_socket();
  unlink(control->path_.c_str());
  if (at_socket(bind, control->socket_, state_dir) != 0 ||
      chmod(control->path_.c_str(), 0600) != 0 || listen(control->socket_.get(), 64) != 0) {
    return errno_failure("cannot listen at " + control->path_);
  }
  control->thread_ = std::thread([self = control.get(), &on] {
    pthread_setname_np(pthread_self(), "control");
    for (;;) {
      const Descriptor client(accept4(self->socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client.valid() && errno == EINVAL) return;  // It has been shut down.
      client.valid() ? self->answer(client, on) : static_cast<void>(usleep(10'000));
    }
  });
  return control;
}

ControlSocket::~ControlSocket() {
  shutdown(socket_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  unlink(path_.c_str());
}

void ControlSocket::answer(const Descriptor& client, const Operated& on) {
  set_patience(client, 2);
  const Result<std::string> reply = [&]() -> Result<std::string> {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != 0 && peer.uid != geteuid())) {
      return invalid("only the agent's own user and root may call it");
    }
    GANGLION_ASSIGN(const std::string request, receive_whole(client, kMaxControlRequest));
    const size_t end = std::min(request.find('\n'), request.size());
    GANGLION_ASSIGN(const Fields body, Fields::parse(request.substr(end)));
    return operate(on, request.substr(0, end), body, fmt::format("user {}", peer.uid));
  }();
  (void)send_whole(client, fmt::format("{}{}", static_cast<int>(reply.status().code()),
                                       reply.ok() ? *reply : reply.status().message()));
}

Result<std::optional<std::string>> call_agent(const std::string& state_dir, std::string_view name,
                                              std::string_view request_json) {
  if (request_json.size() + name.size() >= kMaxControlRequest) {
    return invalid("the request is over {} bytes", kMaxControlRequest);
  }
  const Descriptor socket = local_socket();
  set_patience(socket, 60);
  if (at_socket(connect, socket, state_dir) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::optional<std::string>();
    return errno_failure("cannot reach the agent in " + state_dir);
  }
  GANGLION_TRY(send_whole(socket, fmt::format("{}\n{}", name, request_json)));
  GANGLION_ASSIGN(const std::string reply, receive_whole(socket, kMaxControlReply));
  if (reply.empty()) return failure(Code::kSystem, "the agent ended before it answered");
  if (reply[0] != '0') return Status(static_cast<Code>(reply[0] - '0'), reply.substr(1));
  return std::optional(reply.substr(1));
}

std::vector<std::string> running_agents() {
  const Result<std::string> table = read_file("/proc/thread-self/net/unix", 64 << 20);
  std::set<std::string> folders;
  for (std::string_view rest = table.ok() ? *table : std::string_view(); !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const size_t start = line.find(" /");
    if (start == std::string_view::npos || !line.ends_with(kSocketName)) continue;
    const std::string path(line.substr(start + 1));
    // Anyone can bind such a name, so another user's is never taken for granted.
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0 || !is_our_agent(facts.st_uid)) continue;
    folders.insert(path.substr(0, path.size() - kSocketName.size()));
  }
  return {folders.begin(), folders.end()};
}

}  // namespace ganglion::serve
