#include "cli/bench/local_targets.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/environment.h"
#include "base/file.h"
#include "base/json_text.h"
#include "base/process.h"
#include "cli/bench/ollama_peer.h"

namespace ganglion::cli {
namespace {

using ServerResult = Result<std::unique_ptr<study::Server>>;

class OwnServer : public study::Server {
 public:
  OwnServer(study::Client client, std::string weights, JsonObject inference)
      : Server(std::move(client)), weights_(std::move(weights)), inference_(std::move(inference)) {}
  ~OwnServer() override {
    end_process();
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  Status start() override {
    if (folder_.empty()) GANGLION_TRY(make_home());
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno_failure("cannot make a pipe");
    const Descriptor reader(ends[0]);
    GANGLION_ASSIGN(process_, launch(Descriptor(ends[1])));
    // It prints its URL when it is ready.
    client_.url.clear();
    for (char c = 0; read(reader.get(), &c, 1) == 1 && c != '\n';) client_.url += c;
    if (!client_.url.empty()) return client_.identify();
    const auto log = read_file(folder_ + "/log", 16 << 20);
    return failure(Code::kSystem, "the server did not start: {}", log.ok() ? last_line(*log) : "");
  }
  bool forget() override {
    end_process();
    return true;
  }
  pid_t process() const override { return process_; }

 private:
  Status make_home() {
    std::string folder = std::filesystem::temp_directory_path() / "ganglion-server-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return errno_failure("cannot create " + folder);
    folder_ = folder;
    std::ofstream(folder_ + "/config") << JsonObject().add("inference", inference_).str();
    if (symlink(std::filesystem::absolute(weights_).c_str(), (folder_ + "/bench.gguf").c_str()) ==
        0)
      return {};
    return errno_failure("cannot link to " + weights_);
  }

  Result<pid_t> launch(const Descriptor& output) const {
    const Descriptor log(
        open((folder_ + "/log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!log.valid()) return errno_failure("cannot write in " + folder_);
    return spawn({"env", "GANGLION_HOME=" + folder_, "OLLAMA_MODELS=" + folder_,
                  "GANGLION_TOKEN=", "GANGLION_ADMIN_TOKEN=", fmt::format("/proc/{}/exe", getpid()),
                  "serve", "--listen", "127.0.0.1:0", "--config", folder_ + "/config", "--model",
                  folder_ + "/bench.gguf"},
                 output.get(), log.get());
  }

  void end_process() {
    if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
    process_ = 0;
  }

  std::string weights_;
  JsonObject inference_;
  std::string folder_;
  pid_t process_ = 0;
};

class OllamaServer : public study::Server {
 public:
  OllamaServer(study::Client client, std::string program, std::string weights)
      : Server(std::move(client)), program_(std::move(program)), weights_(std::move(weights)) {}

  Status start() override {
    if (peer_.process() > 0) return {};
    GANGLION_TRY(peer_.start(program_, weights_));
    client_.url = "http://" + peer_.address();
    return client_.identify();
  }
  bool forget() override { return peer_.process() == 0 || client_.unload(); }
  pid_t process() const override { return peer_.process(); }

 private:
  std::string program_;
  std::string weights_;
  OllamaPeer peer_;
};

study::Client local_client(const study::Experiment& experiment, bool may_use_gpu) {
  return {.model = "bench",
          .is_cancelled = experiment.is_cancelled,
          .threads = experiment.threads,
          .may_use_gpu = may_use_gpu};
}

bool is_program(const std::string& program) {
  const auto can_run = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
  };
  if (program.find('/') != std::string::npos) return can_run(program);
  std::istringstream folders(first_variable({"PATH"}));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (can_run(std::filesystem::path(folder) / program)) return true;
  }
  return false;
}

}  // namespace

study::Target ganglion_target(const study::Experiment& experiment, bool speculates) {
  const JsonObject inference = JsonObject()
                                   .add("threads", experiment.threads)
                                   .add("context", experiment.context())
                                   .add("cache_tokens", experiment.context())
                                   .add("parallel", 1)
                                   .add("speculation", speculates)
                                   .add("answer_cache", 0);
  return {speculates ? "ganglion" : "ganglion-plain", false,
          [client = local_client(experiment, false), inference](
              const study::Subject&, const study::Weights& weights) -> ServerResult {
            return {std::make_unique<OwnServer>(client, weights.path, inference)};
          }};
}

Result<study::Target> ollama_target(const study::Experiment& experiment, const std::string& program,
                                    bool may_use_gpu) {
  if (!is_program(program)) return failure(Code::kNotFound, "--ollama: no program {}", program);
  return study::Target{may_use_gpu ? "ollama-gpu" : "ollama", false,
                       [client = local_client(experiment, may_use_gpu), program](
                           const study::Subject&, const study::Weights& weights) -> ServerResult {
                         return {std::make_unique<OllamaServer>(client, program, weights.path)};
                       }};
}

}  // namespace ganglion::cli
