#include <openssl/evp.h>

#include <algorithm>
#include <charconv>

#include "serve/api/inference_call.h"

namespace ganglion::serve {
namespace {

constexpr std::string_view kFingerprint = "ganglion-" GANGLION_VERSION;

std::string event(const JsonObject& data) { return "data: " + data.str() + "\n\n"; }

JsonObject usage_of(const Answer& answer) {
  return JsonObject()
      .add("prompt_tokens", answer.prompt_tokens)
      .add("completion_tokens", answer.reply_tokens)
      .add("total_tokens", answer.prompt_tokens + answer.reply_tokens)
      .add("prompt_tokens_details", JsonObject().add("cached_tokens", answer.reused_tokens));
}

JsonObject message_of(const Piece& piece) {
  JsonObject message;
  message.add("role", "assistant")
      .add("content", piece.text)
      .add_if_any("reasoning", piece.thinking);
  std::vector<std::string> calls;
  calls.reserve(piece.tool_calls.size());
  for (const llm::ToolCall& call : piece.tool_calls) {
    calls.push_back(
        JsonObject()
            .add("id", new_id("call_"))
            .add("index", calls.size())
            .add("type", "function")
            .add("function", JsonObject().add("name", call.name).add("arguments", call.arguments))
            .str());
  }
  return calls.empty() ? message : message.raw("tool_calls", json_list(calls));
}

// The older form, of /v1/completions.
JsonObject columns_of(const std::vector<Odds>& odds) {
  std::vector<std::string> tokens;
  std::vector<float> values;
  std::vector<std::string> likeliest;
  for (const Odds& each : odds) {
    tokens.push_back(each.chosen.text);
    values.push_back(each.chosen.log_probability);
    JsonObject others;
    for (const TokenText& other : each.likeliest) others.add(other.text, other.log_probability);
    likeliest.push_back(others.str());
  }
  return JsonObject()
      .raw("tokens", json_strings(tokens))
      .raw("token_logprobs", floats_json(values))
      .raw("top_logprobs", json_list(likeliest));
}

struct CompletionWriter {
  std::string model;
  bool is_chat;
  bool is_streamed;
  bool streams_usage;
  std::string id = new_id(is_chat ? "chatcmpl-" : "cmpl-");
  std::time_t created = std::time(nullptr);

  JsonObject envelope(const std::vector<std::string>& choices) const {
    return JsonObject()
        .add("id", id)
        .add("object", !is_chat      ? "text_completion"
                       : is_streamed ? "chat.completion.chunk"
                                     : "chat.completion")
        .add("created", created)
        .add("model", model)
        .add("system_fingerprint", kFingerprint)
        .raw("choices", json_list(choices));
  }

  JsonObject of(const Piece& piece, const char* reason) const {
    JsonObject choice;
    choice.add("index", 0).raw("finish_reason", reason != nullptr ? json_string(reason) : "null");
    is_chat ? choice.add(is_streamed ? "delta" : "message", message_of(piece))
            : choice.add("text", piece.text);
    if (!piece.odds.empty())
      choice.add("logprobs", is_chat ? JsonObject().raw("content", odds_json(piece.odds))
                                     : columns_of(piece.odds));
    return envelope({choice.str()});
  }

  std::string last(const Outcome& outcome) const {
    const Answer& answer = outcome.answer;
    const char* reason = answer.is_cut                     ? "length"
                         : answer.reply.tool_calls.empty() ? "stop"
                                                           : "tool_calls";
    JsonObject record = is_streamed ? of({}, reason) : of(answer.reply, reason);
    outcome.add_notes(record);
    if (!is_streamed) return record.add("usage", usage_of(answer)).str();
    return event(record) +
           (streams_usage ? event(envelope({}).add("usage", usage_of(answer))) : "") +
           "data: [DONE]\n\n";
  }
};

Sampling sampling_of(const Fields& body) {
  Sampling sampling{.temperature = 1, .top_p = 1};
  read_options(body, sampling);  // The names that both APIs have are the same.
  sampling.max_tokens =
      body.integer(body.has("max_completion_tokens") ? "max_completion_tokens" : "max_tokens");
  const Fields biases = body.object("logit_bias");
  for (const std::string& key : biases.keys()) {
    llm::Token token = -1;
    if (std::from_chars(key.data(), key.data() + key.size(), token).ptr != key.data() + key.size())
      biases.complain(key, "is not a token's number");
    sampling.biases.emplace_back(
        token, static_cast<float>(std::clamp(biases.number(key).value_or(0), -100.0, 100.0)));
  }
  if (body.integer("n").value_or(1) != 1) body.complain("n", "must be 1");
  return sampling;
}

std::string response_schema_of(const Fields& format) {
  const std::string type = format.text("type");
  if (type.empty() || type == "text") return "";
  if (type != "json_object" && type != "json_schema")
    format.complain("type", "must be text, json_object or json_schema");
  const std::string schema = format.object("json_schema").json("schema");
  return schema.empty() ? R"({"type":"object"})" : schema;
}

void apply_tool_choice(const Fields& body, std::vector<llm::Tool>& tools, Generate& work) {
  work.may_call_several = body.flag("parallel_tool_calls").value_or(true);
  if (!body.has("tool_choice")) return;
  if (body.is_text("tool_choice")) {
    const std::string choice = body.text("tool_choice");
    if (choice == "none") tools.clear();
    work.must_call_tool = choice == "required";
    if (choice != "none" && choice != "auto" && choice != "required")
      body.complain("tool_choice", "must be none, auto, required or a function");
    return;
  }
  const std::string name = body.object("tool_choice").object("function").text("name");
  std::erase_if(tools, [&](const llm::Tool& tool) { return tool.name != name; });
  if (tools.empty()) body.complain("tool_choice", "names none of the tools");
  work.must_call_tool = true;
  work.may_call_several = false;
}

Status respond(Api& api, const Call& call, Request request, bool is_chat) {
  const CompletionWriter writer{
      request.model, is_chat, call.body.flag("stream").value_or(false),
      call.body.object("stream_options").flag("include_usage").value_or(false)};
  return submit(api, call, std::move(request),
                {writer.is_streamed ? kEvents : "",
                 [writer](const Piece& piece) { return event(writer.of(piece, nullptr)); },
                 [writer](const Outcome& outcome) { return writer.last(outcome); }});
}

Status chat_completions(Api& api, const Call& call) {
  const Fields& body = call.body;
  Request request = request_of(body);
  llm::Conversation& conversation = request.prompt.conversation;
  conversation = {messages_of(body), tools_of(body)};
  if (conversation.messages.empty()) body.complain("messages", "must not be empty");
  if (body.text("reasoning_effort") == "none") conversation.thinks = false;
  Generate work{.sampling = sampling_of(body),
                .schema = response_schema_of(body.object("response_format")),
                .odds = odds_wanted(body)};
  apply_tool_choice(body, conversation.tools, work);
  request.work = std::move(work);
  request.overflow = Overflow::kDropMessages;
  return respond(api, call, std::move(request), true);
}

// As in Ollama, the prompt goes through the model's template.
Status completions(Api& api, const Call& call) {
  const Fields& body = call.body;
  Request request = request_of(body);
  const std::vector<std::string> prompts = body.texts("prompt");
  if (prompts.size() != 1 || prompts.front().empty())
    body.complain("prompt", "must be one string, and not empty");
  if (body.flag("echo").value_or(false)) body.complain("echo", "is not supported");
  GANGLION_TRY(body.status());
  request.prompt.conversation = {.messages = {{"user", prompts.front()}}, .thinks = false};
  request.prompt.suffix = body.text("suffix");
  request.work = Generate{.sampling = sampling_of(body), .odds = body.integer("logprobs", 0, 20)};
  return respond(api, call, std::move(request), false);
}

std::string base64_of(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  std::string text((bytes + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                              reinterpret_cast<const uint8_t*>(values.data()),
                              static_cast<int>(bytes)));
  return text;
}

Status list_embeddings(Api& api, const Call& call) {
  const Fields& body = call.body;
  Request request = request_of(body);
  const Embed& work = request.work.emplace<Embed>(Embed{body.texts("input")});
  if (work.inputs.empty()) body.complain("input", "must not be empty");
  request.overflow = Overflow::kCut;
  const std::string encoding = body.text("encoding_format");
  if (!encoding.empty() && encoding != "float" && encoding != "base64")
    body.complain("encoding_format", "must be float or base64");
  const size_t dimensions = body.integer("dimensions", 0, 1 << 20).value_or(0);
  const auto last = [model = request.model, encoding, dimensions](const Outcome& outcome) {
    std::vector<std::string> data;
    for (const auto& embedding : outcome.answer.embeddings) {
      const std::vector<float> values = normalised(embedding, dimensions);
      data.push_back(JsonObject()
                         .add("object", "embedding")
                         .raw("embedding", encoding == "base64" ? json_string(base64_of(values))
                                                                : floats_json(values))
                         .add("index", data.size())
                         .str());
    }
    const size_t tokens = outcome.answer.prompt_tokens;
    JsonObject record;
    record.add("object", "list").raw("data", json_list(data)).add("model", model);
    outcome.add_notes(record);
    return record
        .add("usage", JsonObject().add("prompt_tokens", tokens).add("total_tokens", tokens))
        .str();
  };
  return submit(api, call, std::move(request), {.last = last});
}

std::string model_json(const std::string& id, const models::ModelCard& card) {
  const auto name = models::OllamaName::parse(card.name);
  return JsonObject()
      .add("id", id)
      .add("object", "model")
      .add("created", std::chrono::system_clock::to_time_t(card.modified))
      .add("owned_by", name.ok() ? name->space : "")
      .str();
}

Status list_models(Api& api, const Call& call) {
  api.offload(api.lookups, call.exchange, [&api, exchange = call.exchange]() -> Status {
    std::vector<std::string> data;
    for (const models::Card& card : api.catalog.list())
      data.push_back(model_json(card->name, *card));
    post_response(exchange, 200,
                  JsonObject().add("object", "list").raw("data", json_list(data)).str());
    return {};
  });
  return {};
}

Status one_model(Api& api, const Call& call) {
  GANGLION_ASSIGN(const models::Card card, api.catalog.find(call.argument));
  call.exchange->respond(200, kJson, model_json(call.argument, *card));
  return {};
}

}  // namespace

std::vector<Route> openai_routes(Api& api) {
  return {route(api, "POST", "/v1/chat/completions", kInference, chat_completions),
          route(api, "POST", "/v1/completions", kInference, completions),
          route(api, "POST", "/v1/embeddings", kInference, list_embeddings),
          route(api, "GET", "/v1/models", kInference | kRead | kModels, list_models),
          route(api, "GET", "/v1/models/{model}", kInference | kRead | kModels, one_model)};
}

}  // namespace ganglion::serve
