#include "models/convert/describe.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "llm/shape.h"
#include "models/convert/vocabulary.h"

namespace ganglion::models {
namespace {

Status check_features(const Json& config) {
  for (const Json& rope : {config["rope_scaling"], config["rope_parameters"]}) {
    const std::string type = rope[rope["rope_type"].is_null() ? "type" : "rope_type"].text();
    if (!type.empty() && type != "default" && type != "llama3")
      return failure(Code::kUnsupported, "RoPE scaling ({}) is not supported", type);
  }
  // Gemma's first configurations say "gelu" and mean its tanh approximation.
  const bool is_gemma = config["model_type"].text().starts_with("gemma");
  if (const std::string activation = config["hidden_act"].text();
      !activation.empty() && !activation.starts_with(is_gemma ? "gelu" : "silu")) {
    return failure(Code::kUnsupported, "the {} activation is not supported", activation);
  }
  if (config["use_sliding_window"].is_true())
    return failure(Code::kUnsupported, "sliding windows are supported only in gemma2");
  if (!config["quantization_config"].is_null()) {
    return failure(Code::kUnsupported, "weights that are already quantized cannot be converted");
  }
  return {};
}

Status describe_gemma2(const Json& config, llm::Metadata& metadata) {
  for (const std::string key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    const double cap = config[key].number().value_or(0);
    if (cap <= 0 || cap > 1e6) return invalid("{} is missing or out of range", key);
    metadata.set("gemma2." + key, static_cast<float>(cap));
  }
  const uint64_t window = config["sliding_window"].count().value_or(0);
  metadata.set("gemma2.attention.sliding_window",
               static_cast<uint32_t>(std::min<uint64_t>(window, INT32_MAX)));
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
  if (architecture == "gemma2") GANGLION_TRY(describe_gemma2(config, metadata));
  GANGLION_ASSIGN(const llm::Shape shape, llm::Shape::from_metadata(metadata));
  if (const auto scalar = config["query_pre_attn_scalar"].number();
      scalar && std::abs(std::sqrt(*scalar) * shape.attention_scale - 1) > 1e-4) {
    return failure(Code::kUnsupported, "GGUF cannot hold a query_pre_attn_scalar of {}", *scalar);
  }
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

Result<std::vector<float>> rope_divisors(const Json& config, const llm::Shape& shape) {
  const Json rope = config[config["rope_scaling"].is_null() ? "rope_parameters" : "rope_scaling"];
  std::vector<float> divisors;
  if (rope["rope_type"].text() != "llama3" && rope["type"].text() != "llama3") return divisors;
  const double factor = rope["factor"].number().value_or(0);
  const double low = rope["low_freq_factor"].number().value_or(0);
  const double high = rope["high_freq_factor"].number().value_or(0);
  const double context = rope["original_max_position_embeddings"].number().value_or(0);
  if (factor < 1 || factor > 1e6 || low <= 0 || high <= low || context < 1)
    return invalid("config.json: its RoPE scaling is incomplete or out of range");
  // Pairs that turn often within the original context keep their frequency. Slow ones are
  // stretched.
  for (size_t i = 0; i < shape.head_width; i += 2) {
    const double frequency = std::pow(
        double{shape.rope_base}, -static_cast<double>(i) / static_cast<double>(shape.head_width));
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  return divisors;
}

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
