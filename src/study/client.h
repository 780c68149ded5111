#pragma once

#include <functional>

#include "base/status.h"
#include "models/hub/http.h"
#include "study/trial.h"

namespace ganglion::study {

struct Question {
  std::string prompt;
  bool is_raw = false;  // The prompt has been through the chat template.
  size_t tokens = 0;
  size_t context = 0;
  double temperature = 0;
  size_t seed = 0;
};

struct Reply {
  std::string text;
  Figures figures;  // Times and counts of tokens.
};

// One model on one server.
struct Client {
  static constexpr int kLongestReplySeconds = 3600;
  static constexpr size_t kMaxReplyBytes = 16 << 20;

  enum class Api : uint8_t { kOllama, kGanglion, kOpenAi };

  std::string url;  // Ends in /v1 for OpenAI's API.
  std::string token;
  std::string model;
  std::function<bool()> is_cancelled;
  size_t threads = 0;  // 0 leaves it to the server.
  bool may_use_gpu = true;
  // identify() sets these two.
  Api api = Api::kOllama;
  std::string software;

  Status identify();
  Result<Reply> ask(const Question& question) const;
  // Whether the server is seen to have dropped the model, and with it all earlier text.
  bool unload() const;
  Status pull() const;
  // A Ganglion's CPU time so far and its memory. Empty for other servers, or without permission.
  Figures usage() const;

 private:
  models::HttpRequest request(const std::string& route, std::string body = {}) const;
  Result<Reply> ask_ollama(const Question& question) const;
  Result<Reply> ask_openai(const Question& question) const;
  Status for_each_line(const models::HttpRequest& call,
                       const std::function<Status(std::string_view)>& use) const;
};

}  // namespace ganglion::study
