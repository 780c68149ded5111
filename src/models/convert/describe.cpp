#include "models/convert/describe.h"

#include "llm/shape.h"
#include "models/convert/vocabulary.h"

namespace ganglion::models {
namespace {

Status check_features(const Json& config) {
  for (const Json& rope : {config["rope_scaling"], config["rope_parameters"]}) {
    const std::string type = rope[rope["rope_type"].is_null() ? "type" : "rope_type"].text();
    if (!type.empty() && type != "default")
      return failure(Code::kUnsupported, "RoPE scaling ({}) is not supported", type);
  }
  if (const std::string activation = config["hidden_act"].text();
      !activation.empty() && activation != "silu") {
    return failure(Code::kUnsupported, "the {} activation is not supported", activation);
  }
  if (config["use_sliding_window"].is_true())
    return failure(Code::kUnsupported, "sliding windows are not supported");
  if (!config["quantization_config"].is_null()) {
    return failure(Code::kUnsupported, "weights that are already quantized cannot be converted");
  }
  return {};
}

Status describe_architecture(const Json& config, llm::Metadata& metadata) {
  const std::string architecture = config["model_type"].text();
  GANGLION_TRY(llm::Shape::check_architecture(architecture));
  GANGLION_TRY(check_features(config));
  metadata.set("general.architecture", architecture);
  struct Count {
    const char* source;
    const char* key;
    bool required;
  };
  for (const Count& count : {Count{"num_hidden_layers", "block_count", true},
                             {"hidden_size", "embedding_length", true},
                             {"intermediate_size", "feed_forward_length", true},
                             {"max_position_embeddings", "context_length", true},
                             {"vocab_size", "vocab_size", true},
                             {"num_attention_heads", "attention.head_count", true},
                             {"num_key_value_heads", "attention.head_count_kv", false},
                             {"head_dim", "attention.key_length", false},
                             {"head_dim", "attention.value_length", false}}) {
    if (!count.required && config[count.source].is_null()) continue;
    const uint64_t value = config[count.source].count().value_or(0);
    if (value == 0 || value > INT32_MAX)
      return invalid("{} is missing or out of range", count.source);
    metadata.set(architecture + "." + count.key, static_cast<uint32_t>(value));
  }
  const double epsilon = config["rms_norm_eps"].number().value_or(1e-6);
  const double base = config["rope_theta"].number().value_or(
      config["rope_parameters"]["rope_theta"].number().value_or(10000));
  if (epsilon <= 0 || epsilon > 1 || base <= 0 || base > 1e20)
    return invalid("rms_norm_eps or rope_theta is out of range");
  metadata.set(architecture + ".attention.layer_norm_rms_epsilon", static_cast<float>(epsilon));
  metadata.set(architecture + ".rope.freq_base", static_cast<float>(base));
  GANGLION_ASSIGN(const llm::Shape shape, llm::Shape::from_metadata(metadata));
  metadata.set(architecture + ".rope.dimension_count", static_cast<uint32_t>(shape.head_width));
  return {};
}

Result<std::string> chat_template_of(const Checkpoint& checkpoint, const Json& settings) {
  if (checkpoint.has("chat_template.jinja")) return checkpoint.read_text("chat_template.jinja");
  for (const Json& named : settings["chat_template"].elements()) {
    if (named["name"].text() == "default") return named["template"].text();
  }
  return settings["chat_template"].text();
}

}  // namespace

Result<llm::Metadata> describe(const Checkpoint& checkpoint) {
  llm::Metadata metadata;
  GANGLION_ASSIGN(const Json config, checkpoint.read_json("config.json"));
  GANGLION_TRY(describe_architecture(config, metadata).within("config.json"));
  GANGLION_ASSIGN(const Json tokenizer, checkpoint.read_json("tokenizer.json"));
  Json settings;
  if (checkpoint.has("tokenizer_config.json")) {
    GANGLION_ASSIGN(settings, checkpoint.read_json("tokenizer_config.json"));
  }
  GANGLION_TRY(
      describe_vocabulary({tokenizer, settings, config}, metadata).within("tokenizer.json"));
  GANGLION_ASSIGN(const std::string chat_template, chat_template_of(checkpoint, settings));
  if (!chat_template.empty()) metadata.set("tokenizer.chat_template", chat_template);
  return metadata;
}

}  // namespace ganglion::models
