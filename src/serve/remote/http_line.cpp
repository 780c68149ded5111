#include "serve/remote/http_line.h"

#include "base/text.h"
#include "models/hub/http.h"
#include "serve/remote/chat.h"
#include "serve/remote/question.h"

namespace ganglion::remote {
namespace {

Result<std::string> post(const std::string& url, const std::string& token, std::string body,
                         const Patience& patience) {
  constexpr size_t kMaxResponseBytes = 1 << 20;
  const models::HttpRequest request{.url = url,
                                    .bearer_token = token,
                                    .json_body = std::move(body),
                                    .direct = url.starts_with("http:"),
                                    .stall_seconds = 3600,
                                    .is_cancelled = [&] { return patience.has_run_out(); }};
  std::string response;
  const Status status = models::http_stream(request, [&](uint64_t, std::string_view piece) {
    response += piece;
    return response.size() > kMaxResponseBytes ? invalid("the response is over 1 MiB") : Status();
  });
  if (status.ok()) return response;
  return patience.has_run_out() ? patience.failure() : status;
}

// A server's complaint may quote the token, whole or cut short.
Status without_token(const Status& status, const std::string& token) {
  constexpr size_t kTelling = 6;
  std::string message = printable(status.message());
  const size_t at = token.empty() ? std::string::npos : message.find(token.substr(0, kTelling));
  if (at != std::string::npos) message.replace(at, std::string::npos, "...");
  return {status.code(), message};
}

Line ganglion_line(const std::string& url, const std::string& token) {
  return [=](const agent::Prompt& prompt, const Patience& patience) -> Result<agent::Belief> {
    const auto response = post(url + "/api/decide", token, question_json(prompt), patience);
    if (response.status().code() == Code::kNotFound)
      return invalid("it is no Ganglion with --advise; other servers need --remote-model");
    GANGLION_TRY(response.status());
    return answer_from(*response, prompt.options.size());
  };
}

Line chat_line(const std::string& url, const std::string& model, const std::string& token) {
  const bool has_path = std::count(url.begin(), url.end(), '/') > 2;
  const Dialect dialect = has_path ? Dialect::kOpenAi : Dialect::kOllama;
  const std::string route = url + (has_path ? "/chat/completions" : "/api/chat");
  return [=, is_plain = false](const agent::Prompt& prompt,
                               const Patience& patience) mutable -> Result<agent::Belief> {
    auto response = post(route, token, chat_request(prompt, dialect, model, is_plain), patience);
    const std::string refusal = response.status().message().substr(0, 8);
    if (!is_plain && (refusal == "HTTP 400" || refusal == "HTTP 422")) {
      response = post(route, token, chat_request(prompt, dialect, model, true), patience);
      is_plain = response.ok();
    }
    GANGLION_TRY(response.status());
    return belief_from_chat(*response, dialect, prompt);
  };
}

}  // namespace

Line http_line(std::string url, const std::string& model, const std::string& token) {
  while (url.ends_with('/')) url.pop_back();
  Line line = model.empty() ? ganglion_line(url, token) : chat_line(url, model, token);
  return [line = std::move(line), token](const agent::Prompt& prompt, const Patience& patience) {
    Result<agent::Belief> belief = line(prompt, patience);
    return belief.ok() ? belief : without_token(belief.status(), token);
  };
}

}  // namespace ganglion::remote
