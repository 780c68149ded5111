#include "cli/bench/ollama_peer.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/process.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "models/hub/http.h"
#include "models/json.h"

namespace ganglion::cli {
namespace {

namespace fs = std::filesystem;
using models::Json;

Result<std::string> free_loopback_address() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.get(), generic, length) != 0 || getsockname(probe.get(), generic, &length) != 0) {
    return errno_failure("cannot find a free port");
  }
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

Result<Json> call(const std::string& address, const std::string& route,
                  const std::string& body = "") {
  GANGLION_ASSIGN(const std::string reply, models::http_fetch({.url = "http://" + address + route,
                                                               .json_body = body,
                                                               .direct = true,
                                                               .stall_seconds = 3600}));
  return Json::parse(reply);
}

}  // namespace

OllamaPeer::~OllamaPeer() {
  if (server_ > 0 && kill(server_, SIGTERM) == 0) waitpid(server_, nullptr, 0);
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

Result<pid_t> OllamaPeer::launch(std::vector<std::string> arguments) const {
  arguments.insert(
      arguments.begin(),
      {"env", "HOME=" + folder_, "OLLAMA_MODELS=" + folder_ + "/models", "OLLAMA_HOST=" + address_,
       "OLLAMA_NO_CLOUD=1", fmt::format("OLLAMA_NUM_PARALLEL={}", parallel_)});
  const Descriptor log(
      open((folder_ + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log.valid()) return errno_failure("cannot start Ollama");
  return spawn(std::move(arguments), log.get(), log.get());
}

std::string OllamaPeer::log_tail() const {
  const auto log = read_file(folder_ + "/log", 16 << 20);
  return log.ok() ? last_line(*log) : "";
}

size_t OllamaPeer::peak_bytes() const { return peak_memory_of_tree(server_); }

Status OllamaPeer::wait_until_ready() {
  for (const Stopwatch watch; watch.seconds() < 60;
       std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (waitpid(server_, nullptr, WNOHANG) == server_) {
      server_ = 0;
      break;
    }
    if (const auto reply = call(address_, "/api/version"); reply.ok()) {
      version_ = (*reply)["version"].text();
      return {};
    }
  }
  return failure(Code::kSystem, "Ollama did not start: {}", log_tail());
}

Status OllamaPeer::start(const std::string& program, const std::string& model_path,
                         size_t parallel) {
  parallel_ = parallel;
  std::string folder = fs::temp_directory_path() / "ganglion-ollama-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return errno_failure("cannot create " + folder);
  folder_ = folder;
  GANGLION_ASSIGN(address_, free_loopback_address());
  GANGLION_ASSIGN(server_, launch({program, "serve"}));
  GANGLION_TRY(wait_until_ready());
  // Through a link, because a Modelfile cannot quote every path.
  if (symlink(fs::absolute(model_path).c_str(), (folder_ + "/model.gguf").c_str()) != 0)
    return errno_failure("cannot link to " + model_path);
  std::ofstream(folder_ + "/Modelfile") << "FROM ./model.gguf\n";
  GANGLION_ASSIGN(const pid_t creator,
                  launch({program, "create", "bench", "-f", folder_ + "/Modelfile"}));
  int exit_status = -1;
  waitpid(creator, &exit_status, 0);
  if (exit_status != 0)
    return failure(Code::kSystem, "Ollama did not accept the model: {}", log_tail());
  return {};
}

Result<OllamaPeer::Reply> OllamaPeer::complete(const Request& request) const {
  const std::string body = fmt::format(
      R"({{"model": "bench", "prompt": {}, "format": {}, "raw": true, "stream": false, )"
      R"("keep_alive": -1, "options": {{"num_predict": {}, "num_thread": {}, "num_ctx": {}, )"
      R"("num_gpu": 0, "temperature": 0, "repeat_penalty": 1}}}})",
      Json::quote(request.prompt), request.schema.empty() ? "null" : request.schema, request.tokens,
      request.threads, request.context);
  const Stopwatch watch;
  const auto reply = call(address_, "/api/generate", body);
  if (!reply.ok()) return reply.status().within("Ollama");
  const auto count = [&](const char* key) { return (*reply)[key].count().value_or(0); };
  const auto seconds = [&](const char* key) { return static_cast<double>(count(key)) * 1e-9; };
  const llm::SpeedSample speed{count("prompt_eval_count"), seconds("prompt_eval_duration"),
                               count("eval_count"), seconds("eval_duration")};
  if (speed.prefill_seconds == 0 || speed.decode_seconds == 0)
    return invalid("Ollama reported no timings");
  return Reply{speed, watch.seconds()};
}

}  // namespace ganglion::cli
