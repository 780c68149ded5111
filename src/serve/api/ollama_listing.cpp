#include <algorithm>

#include "base/text.h"
#include "base/timestamp.h"
#include "serve/api/inference_call.h"
#include "serve/schedule/prompt_format.h"

namespace ganglion::serve {
namespace {

using models::ModelCard;

JsonObject details_json(const models::ModelDetails& details) {
  return JsonObject()
      .add("parent_model", "")
      .add("format", "gguf")
      .add("family", details.family)
      .raw("families", json_strings({details.family}))
      .add("parameter_size", details.parameter_size)
      .add("quantization_level", details.quantization);
}

JsonObject summary_of(Api& api, const ModelCard& card, uint64_t bytes) {
  return JsonObject()
      .add("name", card.name)
      .add("model", card.name)
      .add("size", bytes)
      .add("digest", card.digest)
      .add("details", details_json(api.details_of(card)));
}

Status respond_with_models(Api& api, const Call& call, std::vector<std::string> (*list)(Api&)) {
  api.offload(api.lookups, call.exchange, [&api, exchange = call.exchange, list]() -> Status {
    post_response(exchange, 200, JsonObject().raw("models", json_list(list(api))).str());
    return {};
  });
  return {};
}

std::vector<std::string> stored_models(Api& api) {
  std::vector<std::string> items;
  for (const models::Card& card : api.catalog.list())
    items.push_back(
        summary_of(api, *card, card->bytes).add("modified_at", rfc3339(card->modified)).str());
  return items;
}

std::vector<std::string> loaded_models(Api& api) {
  // The `ollama` command shows anything beyond 20 years as "Forever".
  constexpr Clock::duration kForEver = std::chrono::hours(24 * 365 * 100);
  std::vector<std::string> items;
  for (const LoadedModel& model : api.scheduler.loaded()) {
    const auto left = model.expiry == kNoDeadline ? kForEver : model.expiry - Clock::now();
    items.push_back(summary_of(api, *model.card, model.bytes)
                        .add("expires_at", rfc3339(std::chrono::system_clock::now() + left))
                        .add("size_vram", 0)
                        .add("context_length", model.context)
                        .str());
  }
  return items;
}

// A vocabulary is megabytes long, so lists are null unless they are asked for.
struct MetadataWriter {
  bool is_verbose;

  std::string operator()(std::monostate /*none*/) const { return "null"; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(const std::string& text) const { return json_string(text); }
  std::string operator()(std::integral auto whole) const { return std::to_string(whole); }
  std::string operator()(std::floating_point auto number) const { return json_number(number); }
  template <typename T>
  std::string operator()(const std::vector<T>& values) const {
    if (!is_verbose) return "null";
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const T& value : values) items.push_back((*this)(value));
    return json_list(items);
  }
};

JsonObject model_info(const llm::Gguf& file, bool is_verbose) {
  JsonObject info;
  for (const auto& [key, value] : file.metadata.entries()) {
    if (key != "general.name" && key != "general.parameter_count" &&
        key != "tokenizer.chat_template")
      info.raw(key, std::visit(MetadataWriter{is_verbose}, value));
  }
  return info.add("general.parameter_count", models::parameter_count(file));
}

std::string tensors_json(const llm::Gguf& file) {
  std::vector<std::string> items;
  for (const auto& [name, tensor] : file.tensors) {
    const std::string shape = tensor.rows == 1
                                  ? fmt::format("[{}]", tensor.columns)
                                  : fmt::format("[{},{}]", tensor.columns, tensor.rows);
    items.push_back(JsonObject()
                        .add("name", name)
                        .add("type", llm::info(tensor.type).name)
                        .raw("shape", shape)
                        .str());
  }
  return json_list(items);
}

// A list gives one pair for each item.
std::vector<std::pair<std::string, llm::JsonValue>> parameters_of(const ModelCard& card) {
  std::vector<std::pair<std::string, llm::JsonValue>> pairs;
  const auto parameters = llm::parse_json(card.parameters);
  if (!parameters.ok() || parameters->as<llm::jinja::Dict>() == nullptr) return pairs;
  for (const auto& [key, value] : *parameters->as<llm::jinja::Dict>()) {
    const auto* list = value.as<llm::jinja::List>();
    for (const llm::JsonValue& item : list != nullptr ? *list : llm::jinja::List{value})
      pairs.emplace_back(key, item);
  }
  return pairs;
}

std::string modelfile_of(const ModelCard& card) {
  std::string text = fmt::format("FROM {}\n", card.name);
  const auto add = [&](const std::string& command, const std::string& value) {
    if (!value.empty()) text += fmt::format("{} \"\"\"{}\"\"\"\n", command, value);
  };
  add("TEMPLATE", card.go_template);
  add("SYSTEM", card.system);
  for (const auto& [key, value] : parameters_of(card)) {
    if (const auto* word = value.as<std::string>()) {
      add("PARAMETER " + key, *word);
    } else {
      text += fmt::format("PARAMETER {} {}\n", key, value.json());
    }
  }
  for (const std::string& license : card.licenses) add("LICENSE", license);
  for (const llm::Message& message : card.messages) add("MESSAGE " + message.role, message.content);
  return text;
}

std::vector<std::string> capabilities_of(std::string_view source) {
  const Abilities can = Abilities::of_template(source);
  std::vector<std::string> names{"completion"};
  if (can.calls) names.emplace_back("tools");
  if (can.fills_gaps) names.emplace_back("insert");
  if (can.thinks) names.emplace_back("thinking");
  return names;
}

Result<std::string> description_of(Api& api, const ModelCard& card, bool is_verbose) {
  GANGLION_ASSIGN(const MappedFile weights, MappedFile::open(card.weights_path));
  GANGLION_ASSIGN(const llm::Gguf file, llm::parse_gguf(weights.bytes()));
  const auto* jinja = file.metadata.find<std::string>("tokenizer.chat_template");
  const std::string source =
      card.go_template.empty() && jinja != nullptr ? *jinja : card.go_template;
  std::vector<std::string> parameters;
  for (const auto& [key, value] : parameters_of(card))
    parameters.push_back(fmt::format("{:<30} {}", key, value.json()));
  std::vector<std::string> messages;
  messages.reserve(card.messages.size());
  for (const llm::Message& message : card.messages)
    messages.push_back(
        JsonObject().add("role", message.role).add("content", message.content).str());

  JsonObject record;
  record.add_if_any("license", joined(card.licenses, "\n"))
      .add("modelfile", modelfile_of(card))
      .add_if_any("parameters", joined(parameters, "\n"))
      .add("template", source.empty() ? "{{ .Prompt }}" : source)
      .add_if_any("system", card.system)
      .add("details", details_json(api.details_of(card)));
  if (!messages.empty()) record.raw("messages", json_list(messages));
  return record.add("model_info", model_info(file, is_verbose))
      .raw("tensors", tensors_json(file))
      .raw("capabilities", json_strings(capabilities_of(source)))
      .add("modified_at", rfc3339(card.modified))
      .str();
}

Status show(Api& api, const Call& call) {
  const std::string name = model_of(call.body);
  const bool is_verbose = call.body.flag("verbose").value_or(false);
  GANGLION_TRY(call.body.status());
  if (name.empty()) return invalid("model is required");
  api.offload(api.lookups, call.exchange,
              [&api, exchange = call.exchange, name, is_verbose]() -> Status {
                GANGLION_ASSIGN(const models::Card card, api.catalog.find(name));
                GANGLION_ASSIGN(std::string json, description_of(api, *card, is_verbose));
                post_response(exchange, 200, std::move(json));
                return {};
              });
  return {};
}

}  // namespace

std::vector<Route> ollama_listing_routes(Api& api) {
  return {route(api, "GET", "/api/tags", kInference | kRead | kModels,
                [](Api& own, const Call& call) {
                  return respond_with_models(own, call, stored_models);
                }),
          route(api, "GET", "/api/ps", kRead,
                [](Api& own, const Call& call) {
                  return respond_with_models(own, call, loaded_models);
                }),
          route(api, "POST", "/api/show", kInference | kRead | kModels, show)};
}

}  // namespace ganglion::serve
