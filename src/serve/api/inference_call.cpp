#include "serve/api/inference_call.h"

#include <cmath>
#include <random>

#include "base/random.h"
#include "base/text.h"

namespace ganglion::serve {
namespace {

constexpr Seconds kLongestTimeout{1e7};

Result<Clock::time_point> deadline_of(const HttpHead& head, Clock::time_point now) {
  const std::string_view text = head.header("x-ganglion-timeout");
  if (text.empty()) return kNoDeadline;
  const auto timeout = parse_duration(text);
  GANGLION_TRY(timeout.status().within("X-Ganglion-Timeout"));
  return now + std::chrono::duration_cast<Clock::duration>(
                   std::clamp(*timeout, Seconds(0), kLongestTimeout));
}

Result<Priority> priority_of(const HttpHead& head) {
  const std::string_view text = head.header("x-ganglion-priority");
  if (text.empty() || text == "normal") return Priority::kNormal;
  if (text == "background") return Priority::kBackground;
  if (text == "decision") return Priority::kDecision;
  return invalid("X-Ganglion-Priority must be background, normal or decision");
}

void finish(Exchange& exchange, const Responder& responder, const Reply& reply,
            Clock::time_point start) {
  if (reply.ending != Ending::kAnswered) {
    const int status = reply.ending == Ending::kBusy      ? 503
                       : reply.ending == Ending::kExpired ? 504
                                                          : http_status_of(reply.status);
    return send_error(exchange, status, reply.status.message(), reply.retry_after);
  }
  const std::string text = responder.last({*reply.answer, reply.source, Clock::now() - start});
  if (responder.stream_type.empty()) return exchange.respond(200, kJson, text);
  exchange.write(responder.stream_type, text);
  exchange.end();
}

// A list of parts is OpenAI's form.
std::string content_of(const Fields& message) {
  if (message.has("images") && message.find("images")->truthy())
    message.complain("images", "are not supported");
  if (!message.has("content") || message.is_text("content")) return message.text("content");
  std::vector<std::string> parts;
  for (const Fields& part : message.objects("content")) {
    if (part.text("type") != "text")
      part.complain("type", "must be text; images and audio are not supported");
    parts.push_back(part.text("text"));
  }
  return joined(parts, "\n\n");
}

llm::ToolCall call_of(const Fields& call) {
  const Fields function = call.object("function");
  const std::string arguments =
      function.is_text("arguments") ? function.text("arguments") : function.json("arguments");
  return {function.text("name"), arguments.empty() ? "{}" : arguments, call.text("id")};
}

JsonObject token_json(const TokenText& token) {
  std::vector<std::string> bytes;
  bytes.reserve(token.text.size());
  for (const char byte : token.text) bytes.push_back(std::to_string(static_cast<uint8_t>(byte)));
  return JsonObject()
      .add("token", token.text)
      .add("logprob", token.log_probability)
      .raw("bytes", json_list(bytes));
}

}  // namespace

void Outcome::add_notes(JsonObject& record) const {
  if (source != Source::kComputed)
    record.add("source", source == Source::kCached ? "cached" : "merged");
  record.add_if_any("dropped_messages", answer.dropped_messages)
      .add_if_any("dropped_tokens", answer.dropped_tokens);
}

Status submit(Api& api, const Call& call, Request request, Responder responder) {
  const Clock::time_point start = Clock::now();
  const SharedExchange& exchange = call.exchange;
  GANGLION_TRY(call.body.status());
  GANGLION_ASSIGN(const Clock::time_point deadline, deadline_of(exchange->head(), start));
  GANGLION_ASSIGN(const Priority priority, priority_of(exchange->head()));
  if (priority == Priority::kDecision && (call.permissions & kAdmin) == 0) {
    send_error(*exchange, 403, "the priority 'decision' needs a token with the permission 'admin'");
    return {};
  }
  const std::string caching = ascii_lowercase(exchange->head().header("cache-control"));
  request.may_reuse = caching.find("no-cache") == std::string::npos &&
                      caching.find("no-store") == std::string::npos;

  const auto shared = std::make_shared<const Responder>(std::move(responder));
  Callbacks callbacks;
  if (shared->piece && !shared->stream_type.empty()) {
    callbacks.on_piece = [exchange, shared](const Piece& piece) {
      exchange->post([exchange, shared, piece] {
        exchange->write(shared->stream_type, shared->piece(piece));
      });
    };
  }
  callbacks.on_reply = [exchange, shared, start](const Reply& reply) {
    exchange->post([exchange, shared, start, reply] { finish(*exchange, *shared, reply, start); });
  };
  const Job job =
      api.scheduler.submit(std::move(request), priority, deadline, std::move(callbacks));
  exchange->on_abandoned([&api, job] { api.scheduler.cancel(job); });
  return {};
}

std::string model_of(const Fields& body) {
  const std::string model = body.text("model");
  return model.empty() ? body.text("name") : model;
}

Request request_of(const Fields& body) {
  Request request{model_of(body)};
  request.context =
      std::max<int64_t>(body.object("options").integer("num_ctx", -1, 1 << 24).value_or(0), 0);
  if (!body.is_text("keep_alive")) {
    if (const auto seconds = body.number("keep_alive")) request.keep_alive = Seconds(*seconds);
  } else if (const auto duration = parse_duration(body.text("keep_alive")); duration.ok()) {
    request.keep_alive = *duration;
  } else {
    body.complain("keep_alive", "must be seconds, or a duration such as 5m");
  }
  return request;
}

void read_options(const Fields& options, Sampling& sampling) {
  for (const SamplingOption& option : kSamplingOptions) {
    if (const auto value = options.number(option.name)) sampling.*option.member = value;
  }
  if (options.has("seed")) sampling.seed = options.integer("seed");
  for (std::string& stop : options.texts("stop")) sampling.stops.push_back(std::move(stop));
}

std::vector<llm::Message> messages_of(const Fields& body) {
  std::vector<llm::Message> messages;
  std::map<std::string, std::string> tool_of_call;
  for (const Fields& fields : body.objects("messages")) {
    llm::Message& message = messages.emplace_back(
        llm::Message{.role = ascii_lowercase(fields.text("role")),
                     .content = content_of(fields),
                     .thinking = fields.text(fields.has("thinking") ? "thinking" : "reasoning"),
                     .tool_name = fields.text("tool_name"),
                     .tool_call_id = fields.text("tool_call_id")});
    if (message.role == "developer") message.role = "system";
    for (const Fields& each : fields.objects("tool_calls")) {
      const llm::ToolCall& call = message.tool_calls.emplace_back(call_of(each));
      if (!call.id.empty()) tool_of_call[call.id] = call.name.substr(0, 256);
    }
    if (message.role == "tool" && message.tool_name.empty())
      message.tool_name =
          fields.has("name") ? fields.text("name") : tool_of_call[message.tool_call_id];
  }
  return messages;
}

std::vector<llm::Tool> tools_of(const Fields& body) {
  std::vector<llm::Tool> tools;
  for (const Fields& tool : body.objects("tools")) {
    const Fields function = tool.object("function");
    tools.push_back(
        {function.text("name"), function.text("description"), function.json("parameters")});
    if (tools.back().name.empty()) function.complain("name", "is required");
  }
  return tools;
}

std::vector<llm::Message> single_turn(const Fields& body, std::string prompt) {
  std::vector<llm::Message> messages;
  if (std::string system = body.text("system"); !system.empty())
    messages.push_back({"system", std::move(system)});
  messages.push_back({"user", std::move(prompt)});
  return messages;
}

std::optional<size_t> odds_wanted(const Fields& body) {
  const auto alternatives = static_cast<size_t>(body.integer("top_logprobs", 0, 20).value_or(0));
  return body.flag("logprobs").value_or(false) ? std::optional(alternatives) : std::nullopt;
}

std::string odds_json(const std::vector<Odds>& odds) {
  std::vector<std::string> items;
  for (const Odds& each : odds) {
    std::vector<std::string> likeliest;
    likeliest.reserve(each.likeliest.size());
    for (const TokenText& other : each.likeliest) likeliest.push_back(token_json(other).str());
    items.push_back(token_json(each.chosen).raw("top_logprobs", json_list(likeliest)).str());
  }
  return json_list(items);
}

std::string new_id(std::string_view prefix) {
  thread_local Random random(std::random_device{}());
  return fmt::format("{}{:016x}", prefix, random.next());
}

std::vector<float> normalised(std::vector<float> embedding, size_t dimensions) {
  if (dimensions > 0 && dimensions < embedding.size()) embedding.resize(dimensions);
  double squares = 0;
  for (const float value : embedding) squares += double{value} * value;
  const double length = std::max(std::sqrt(squares), 1e-12);
  for (float& value : embedding) value = static_cast<float>(value / length);
  return embedding;
}

std::string floats_json(const std::vector<float>& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const float value : values) items.push_back(json_number(value));
  return json_list(items);
}

}  // namespace ganglion::serve
