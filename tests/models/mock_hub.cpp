#include "mock_hub.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "models/hub/checksum.h"

namespace ganglion::models {
namespace {

bool is_weights(const std::string& name) {
  return name.ends_with(".safetensors") || name.ends_with(".gguf") ||
         name.find("sha256:") != std::string::npos;
}

std::string reply(int status, const std::string& body, const std::string& headers = "",
                  size_t sent = SIZE_MAX) {
  return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status,
                     body.size(), headers, body.substr(0, sent));
}

}  // namespace

MockHub::MockHub() : listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  setenv("no_proxy", "127.0.0.1", 1);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* raw = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), raw, size) != 0 || listen(listener_.get(), 8) != 0 ||
      getsockname(listener_.get(), raw, &size) != 0) {
    test::must(errno_failure("cannot listen"));
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread(&MockHub::serve, this);
}

MockHub::~MockHub() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

size_t MockHub::requests_with(const std::string& text) const {
  const std::lock_guard lock(mutex_);
  return std::count_if(requests_.begin(), requests_.end(), [&](const std::string& head) {
    return head.find(text) != std::string::npos;
  });
}

void MockHub::serve() {
  for (;;) {
    const Descriptor connection(accept(listener_.get(), nullptr, nullptr));
    if (!connection.valid()) return;
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && read(connection.get(), &c, 1) == 1;)
      request += c;
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
    const std::string bytes = reply_to(request);
    send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
}

std::string MockHub::true_listing() const {
  std::string json = R"([{"type": "directory", "path": "onnx"})";
  for (const auto& [name, content] : files) {
    const std::string large =
        fmt::format(R"({{"size": {}, "oid": "{}"}})", content.size(), sha256(bytes_of(content)));
    json += fmt::format(R"(, {{"type": "file", "path": "{}", "size": {}, "oid": "{}", "lfs": {}}})",
                        name, content.size(), git_blob_id(bytes_of(content)),
                        is_weights(name) ? large : "null");
  }
  return json + "]";
}

std::string MockHub::reply_to(const std::string& request) const {
  const std::string path = request.substr(4, request.find(' ', 4) - 4);
  if (refusal != 0) return reply(refusal, "refused");
  if (path.ends_with("/tree/main")) return reply(200, listing.empty() ? true_listing() : listing);
  const auto file = files.find(path.substr(path.rfind('/') + 1));
  if (file == files.end()) return reply(404, "");
  if (!is_weights(path)) return reply(200, file->second);
  if (cdn != nullptr) return reply(302, "moved", "Location: " + cdn->url_ + path + "\r\n");
  const std::string& content = served_instead.empty() ? file->second : served_instead;
  const size_t range = request.find("Range: bytes=");
  if (range == std::string::npos || ignores_ranges) return reply(200, content, "", cut_after);
  return reply(206, content.substr(std::stoul(request.substr(range + 13))), "", cut_after);
}

}  // namespace ganglion::models
