#include "study/client.h"

#include <algorithm>
#include <thread>

#include "base/json_text.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "models/json.h"

namespace ganglion::study {
namespace {

using models::Json;

// Ollama's defaults, spelled out so that no model's own parameters differ between servers.
constexpr int kTopK = 40;
constexpr double kTopP = 0.9;
constexpr double kRepeatPenalty = 1.1;
constexpr int kPenaltyWindow = 64;

// A stop string that never occurs makes each request unique, so no cache of answers has it.
std::string unique_stop() {
  return json_strings(
      {fmt::format("\x1f{}", std::chrono::system_clock::now().time_since_epoch().count())});
}

Result<Json> fetch_json(const models::HttpRequest& request) {
  GANGLION_ASSIGN(const std::string text, models::http_fetch(request));
  return Json::parse(text);
}

Status refusal_in(const Json& record) {
  const Json error = record["error"];
  return error.is_null() ? Status() : invalid("{}{}", error.text(), error["message"].text());
}

void copy_count(const Json& count, const char* name, Figures& figures) {
  if (count.count()) figures[name] = static_cast<double>(*count.count());
}

}  // namespace

models::HttpRequest Client::request(const std::string& route, std::string body) const {
  const int patience = body.empty() ? 30 : kLongestReplySeconds;
  // Never through a proxy, whose time would count as the server's.
  return {.url = url + route,
          .bearer_token = token,
          .json_body = std::move(body),
          .direct = true,
          .stall_seconds = patience,
          .is_cancelled = [this, patience, watch = Stopwatch()] {
            return watch.seconds() > patience || (is_cancelled && is_cancelled());
          }};
}

Status Client::for_each_line(const models::HttpRequest& call,
                             const std::function<Status(std::string_view)>& use) const {
  std::string rest;
  const auto split = [&](uint64_t, std::string_view bytes) -> Status {
    rest += bytes;
    for (size_t end = rest.find('\n'); end != std::string::npos; end = rest.find('\n')) {
      GANGLION_TRY(use(trimmed(std::string_view(rest).substr(0, end))));
      rest.erase(0, end + 1);
    }
    if (rest.size() <= kMaxReplyBytes) return {};
    return invalid("a line of the reply is longer than {} bytes", kMaxReplyBytes);
  };
  GANGLION_TRY(models::http_stream(call, split));
  return use(trimmed(rest));
}

Status Client::identify() {
  if (url.ends_with("/v1")) {
    api = Api::kOpenAi;
    software = "OpenAI's API";
    return fetch_json(request("/models")).status();
  }
  const auto version = fetch_json(request("/api/version"));
  if (version.status().code() == Code::kNotFound ||
      (version.ok() && (*version)["version"].text().empty())) {
    return invalid("it is neither Ganglion nor Ollama; for OpenAI's API, end the URL with /v1");
  }
  GANGLION_TRY(version.status());
  const std::string ours = (*version)["ganglion"].text();
  api = ours.empty() ? Api::kOllama : Api::kGanglion;
  software =
      printable(ours.empty() ? "Ollama " + (*version)["version"].text() : "Ganglion " + ours);
  return {};
}

Result<Reply> Client::ask(const Question& question) const {
  return api == Api::kOpenAi ? ask_openai(question) : ask_ollama(question);
}

Result<Reply> Client::ask_ollama(const Question& question) const {
  JsonObject options;
  options.add("num_predict", question.tokens)
      .add("num_ctx", question.context)
      .add("temperature", question.temperature)
      .add("top_k", kTopK)
      .add("top_p", kTopP)
      .add("repeat_penalty", kRepeatPenalty)
      .add("repeat_last_n", kPenaltyWindow)
      .add("seed", question.seed)
      .raw("stop", unique_stop())
      .add_if_any("num_thread", threads);
  if (!may_use_gpu) options.add("num_gpu", 0);
  const auto call = request("/api/generate", JsonObject()
                                                 .add("model", model)
                                                 .add("prompt", question.prompt)
                                                 .add("raw", question.is_raw)
                                                 .add("stream", false)
                                                 .add("keep_alive", kLongestReplySeconds)
                                                 .add("options", options)
                                                 .str());
  const Stopwatch watch;
  GANGLION_ASSIGN(const Json record, fetch_json(call));
  Reply reply{record["response"].text(), {{figure::kSeconds, watch.seconds()}}};
  GANGLION_TRY(refusal_in(record));
  if (!record["done"].is_true()) return invalid("the reply is not a finished one of Ollama's API");
  if (!record["source"].is_null()) return invalid("the answer came from a cache");
  copy_count(record["eval_count"], figure::kTokens, reply.figures);
  copy_count(record["prompt_eval_count"], figure::kPromptTokens, reply.figures);
  if (const auto prefill = record["prompt_eval_duration"].number())
    reply.figures[figure::kPrefill] = *prefill / 1e9;
  // The first token comes with the prefill, so a reply of one has no rate.
  const double tokens = record["eval_count"].number().value_or(0);
  if (const double decode = record["eval_duration"].number().value_or(0); decode > 0 && tokens > 1)
    reply.figures[figure::kRate] = tokens / decode * 1e9;
  return reply;
}

// This API gives no times, so the reply is streamed to see when decoding starts.
Result<Reply> Client::ask_openai(const Question& question) const {
  const std::string message =
      JsonObject().add("role", "user").add("content", question.prompt).str();
  const auto call = request("/chat/completions",
                            JsonObject()
                                .add("model", model)
                                .raw("messages", json_list({message}))
                                .add("max_tokens", question.tokens)
                                .add("temperature", question.temperature)
                                .add("top_p", kTopP)
                                .add("seed", question.seed)
                                .raw("stop", unique_stop())
                                .add("stream", true)
                                .add("stream_options", JsonObject().add("include_usage", true))
                                .str());
  Reply reply;
  Figures& figures = reply.figures;
  bool is_finished = false;
  const Stopwatch watch;
  const auto read_event = [&](std::string_view line) -> Status {
    if (!line.starts_with("data:") || line.ends_with("[DONE]")) return {};
    GANGLION_ASSIGN(const Json record, Json::parse(line.substr(5)));
    for (const Json& choice : record["choices"].elements()) {
      reply.text += choice["delta"]["content"].text();
      is_finished = is_finished || !choice["finish_reason"].is_null();
    }
    if (reply.text.size() > kMaxReplyBytes) return invalid("the reply is too long");
    if (!reply.text.empty()) figures.emplace(figure::kPrefill, watch.seconds());
    copy_count(record["usage"]["completion_tokens"], figure::kTokens, figures);
    copy_count(record["usage"]["prompt_tokens"], figure::kPromptTokens, figures);
    return refusal_in(record);
  };
  GANGLION_TRY(for_each_line(call, read_event));
  const double seconds = figures[figure::kSeconds] = watch.seconds();
  if (!is_finished) return invalid("the stream ended before the reply did");
  if (figures.contains(figure::kTokens) && figures.contains(figure::kPrefill) &&
      figures[figure::kTokens] > 1) {
    figures[figure::kRate] = (figures[figure::kTokens] - 1) / (seconds - figures[figure::kPrefill]);
  }
  return reply;
}

bool Client::unload() const {
  if (api == Api::kOpenAi) return false;
  const std::string body = JsonObject().add("model", model).add("keep_alive", 0).str();
  if (!fetch_json(request("/api/generate", body)).ok()) return false;
  const auto is_ours = [&](const Json& loaded) {
    return ascii_lowercase(loaded["name"].text()).find(ascii_lowercase(model)) != std::string::npos;
  };
  // Ollama answers before its runner has gone.
  for (const Stopwatch watch; watch.seconds() < (api == Api::kOllama ? 10 : 0.5);
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    const auto running = fetch_json(request("/api/ps"));
    if (!running.ok()) break;
    if (std::ranges::none_of((*running)["models"].elements(), is_ours)) return true;
  }
  return false;
}

Status Client::pull() const {
  models::HttpRequest call = request("/api/pull", JsonObject().add("model", model).str());
  call.is_cancelled = is_cancelled;  // A download takes as long as it takes.
  return for_each_line(call, [](std::string_view line) -> Status {
    if (line.empty()) return {};
    GANGLION_ASSIGN(const Json record, Json::parse(line));
    return refusal_in(record);
  });
}

Figures Client::usage() const {
  Figures found;
  const auto read_metric = [&](std::string_view line) -> Status {
    const std::string value(line.substr(line.find(' ') + 1));
    if (line.starts_with("process_cpu_seconds_total "))
      found[figure::kRemoteCpu] = std::strtod(value.c_str(), nullptr);
    if (line.starts_with("process_resident_memory_bytes "))
      found[figure::kRemoteMemory] = std::strtod(value.c_str(), nullptr);
    return {};
  };
  const bool is_known =
      api == Api::kGanglion && for_each_line(request("/metrics"), read_metric).ok();
  return is_known ? found : Figures();
}

}  // namespace ganglion::study
