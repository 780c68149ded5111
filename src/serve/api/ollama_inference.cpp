#include <algorithm>

#include "base/timestamp.h"
#include "serve/api/inference_call.h"

namespace ganglion::serve {
namespace {

constexpr std::string_view kAnyObject = R"({"type":"object"})";

// Never 0, since clients divide by it.
int64_t nanoseconds(double seconds) {
  return std::max<int64_t>(static_cast<int64_t>(seconds * 1e9), 1);
}

JsonObject& add_totals(JsonObject& record, const Outcome& outcome) {
  outcome.add_notes(record);
  return record.add("total_duration", nanoseconds(outcome.total.count()))
      .add("load_duration",
           nanoseconds(outcome.source == Source::kComputed ? outcome.answer.wait_seconds : 0))
      .add("prompt_eval_count", outcome.answer.prompt_tokens);
}

std::string calls_json(const std::vector<llm::ToolCall>& calls) {
  std::vector<std::string> items;
  items.reserve(calls.size());
  for (const llm::ToolCall& call : calls) {
    items.push_back(JsonObject()
                        .add("id", new_id("call_"))
                        .add("function", JsonObject()
                                             .add("index", items.size())
                                             .add("name", call.name)
                                             .raw("arguments", call.arguments))
                        .str());
  }
  return json_list(items);
}

// The records of /api/generate and /api/chat.
struct RecordWriter {
  std::string model;
  bool is_chat;

  JsonObject of(const Piece& piece, bool is_done) const {
    JsonObject record;
    record.add("model", model).add("created_at", rfc3339(std::chrono::system_clock::now()));
    if (is_chat) {
      JsonObject message;
      message.add("role", "assistant")
          .add("content", piece.text)
          .add_if_any("thinking", piece.thinking);
      if (!piece.tool_calls.empty()) message.raw("tool_calls", calls_json(piece.tool_calls));
      record.add("message", message);
    } else {
      record.add("response", piece.text).add_if_any("thinking", piece.thinking);
    }
    if (!piece.odds.empty()) record.raw("logprobs", odds_json(piece.odds));
    return record.add("done", is_done);
  }

  std::string last(const Outcome& outcome, bool is_streamed) const {
    const Answer& answer = outcome.answer;
    JsonObject record = is_streamed ? of({}, true) : of(answer.reply, true);
    record.add("done_reason", answer.is_cut ? "length" : "stop");
    std::vector<std::string> context;
    context.reserve(answer.context.size());
    for (const llm::Token token : answer.context) context.push_back(std::to_string(token));
    if (!context.empty()) record.raw("context", json_list(context));
    add_totals(record, outcome)
        .add("prompt_eval_duration", nanoseconds(answer.prefill_seconds))
        .add("eval_count", answer.reply_tokens)
        .add("eval_duration", nanoseconds(answer.decode_seconds));
    return record.str() + (is_streamed ? "\n" : "");
  }
};

std::string schema_of(const Fields& body) {
  if (!body.is_text("format")) return body.json("format");
  const std::string format = body.text("format");
  if (!format.empty() && format != "json")
    body.complain("format", "must be \"json\" or a JSON schema");
  return format.empty() ? "" : std::string(kAnyObject);
}

Status load_or_unload(Api& api, const Call& call, Request request, const RecordWriter& writer) {
  const char* reason = request.keep_alive == Seconds(0) ? "unload" : "load";
  request.work = Load{};
  return submit(api, call, std::move(request), {.last = [writer, reason](const Outcome&) {
                  return writer.of({}, true).add("done_reason", reason).str();
                }});
}

Status continue_prompt(Api& api, const Call& call, Request request, const RecordWriter& writer) {
  const Fields& body = call.body;
  Generate work{.schema = schema_of(body), .odds = odds_wanted(body)};
  work.wants_tokens = !writer.is_chat && request.prompt.text.empty();
  read_options(body.object("options"), work.sampling);
  request.work = std::move(work);
  // A level of thinking, such as "high", only turns it on.
  request.prompt.conversation.thinks = body.is_text("think") ? true : body.flag("think");
  const bool is_streamed = body.flag("stream").value_or(true);
  return submit(api, call, std::move(request),
                {is_streamed ? kJsonLines : "",
                 [writer](const Piece& piece) { return writer.of(piece, false).str() + "\n"; },
                 [writer, is_streamed](const Outcome& outcome) {
                   return writer.last(outcome, is_streamed);
                 }});
}

Status read_prompt(const Fields& body, Prompt& prompt) {
  if (body.has("images") && body.find("images")->truthy())
    return invalid("images are not supported");
  prompt.go_template = body.text("template");
  prompt.tokens = body.integers("context");
  if (!body.flag("raw").value_or(false)) {
    prompt.conversation.messages = single_turn(body, body.text("prompt"));
    prompt.suffix = body.text("suffix");
    return {};
  }
  prompt.text = body.text("prompt");
  if (prompt.go_template.empty() && prompt.tokens.empty() && body.text("system").empty()) return {};
  return invalid("raw mode does not support template, system, or context");
}

Status generate(Api& api, const Call& call) {
  Request request = request_of(call.body);
  const RecordWriter writer{request.model, false};
  if (call.body.text("prompt").empty())
    return load_or_unload(api, call, std::move(request), writer);
  GANGLION_TRY(read_prompt(call.body, request.prompt));
  if (call.body.flag("truncate").value_or(false)) request.overflow = Overflow::kCut;
  return continue_prompt(api, call, std::move(request), writer);
}

Status chat(Api& api, const Call& call) {
  Request request = request_of(call.body);
  const RecordWriter writer{request.model, true};
  request.prompt.conversation = {messages_of(call.body), tools_of(call.body)};
  if (request.prompt.conversation.messages.empty())
    return load_or_unload(api, call, std::move(request), writer);
  const std::optional<bool> truncates = call.body.flag("truncate");
  request.overflow = !truncates   ? Overflow::kDropMessages
                     : *truncates ? Overflow::kCut
                                  : Overflow::kRefuse;
  return continue_prompt(api, call, std::move(request), writer);
}

Status embed(Api& api, const Call& call) {
  Request request = request_of(call.body);
  std::vector<std::string> inputs = call.body.texts("input");
  if (call.body.is_text("input") && inputs.front().empty()) inputs.clear();
  request.work = Embed{std::move(inputs)};
  if (call.body.flag("truncate").value_or(true)) request.overflow = Overflow::kCut;
  const size_t dimensions = call.body.integer("dimensions", 0, 1 << 20).value_or(0);
  const auto last = [model = request.model, dimensions](const Outcome& outcome) {
    std::vector<std::string> vectors;
    vectors.reserve(outcome.answer.embeddings.size());
    for (const auto& embedding : outcome.answer.embeddings)
      vectors.push_back(floats_json(normalised(embedding, dimensions)));
    JsonObject record;
    record.add("model", model).raw("embeddings", json_list(vectors));
    return (vectors.empty() ? record : add_totals(record, outcome)).str();
  };
  return submit(api, call, std::move(request), {.last = last});
}

// The older route, for one input and with no normalising.
Status embeddings(Api& api, const Call& call) {
  Request request = request_of(call.body);
  const std::string prompt = call.body.text("prompt");
  request.work = Embed{std::vector(prompt.empty() ? 0 : 1, prompt)};
  return submit(api, call, std::move(request), {.last = [](const Outcome& outcome) {
                  const auto& vectors = outcome.answer.embeddings;
                  return JsonObject()
                      .raw("embedding", vectors.empty() ? "[]" : floats_json(vectors.front()))
                      .str();
                }});
}

Status score(Api& api, const Call& call) {
  Request request = request_of(call.body);
  if (call.body.has("messages") == call.body.has("prompt"))
    return invalid("give either a prompt or messages");
  if (call.body.has("prompt")) {
    GANGLION_TRY(read_prompt(call.body, request.prompt));
  } else {
    request.prompt.conversation.messages = messages_of(call.body);
  }
  const std::vector<std::string> texts = call.body.texts("choices");
  request.work = Score{texts};
  const auto last = [model = request.model, texts](const Outcome& outcome) {
    const std::vector<float>& scores = outcome.answer.scores;
    std::vector<std::string> choices;
    choices.reserve(texts.size());
    for (size_t i = 0; i < texts.size(); ++i) {
      choices.push_back(JsonObject()
                            .add("text", texts[i])
                            .add("score", scores[i])
                            .add("probability", outcome.answer.probabilities[i])
                            .str());
    }
    JsonObject record;
    record.add("model", model)
        .raw("choices", json_list(choices))
        .add("best", std::max_element(scores.begin(), scores.end()) - scores.begin());
    return add_totals(record, outcome).str();
  };
  return submit(api, call, std::move(request), {.last = last});
}

}  // namespace

std::vector<Route> ollama_inference_routes(Api& api) {
  return {route(api, "POST", "/api/generate", kInference, generate),
          route(api, "POST", "/api/chat", kInference, chat),
          route(api, "POST", "/api/embed", kInference, embed),
          route(api, "POST", "/api/embeddings", kInference, embeddings),
          route(api, "POST", "/api/score", kInference, score)};
}

}  // namespace ganglion::serve
