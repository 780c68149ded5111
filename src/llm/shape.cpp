#include "llm/shape.h"

#include <array>
#include <cmath>

#include "llm/kernels/kernel_set.h"

namespace ganglion::llm {
namespace {

struct Architecture {
  std::string_view name;
  Variant variant;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"llama", {}},
    {"qwen2", {.rope_pairs_halves = true}},
    {"qwen3", {.rope_pairs_halves = true, .norms_heads = true}},
    {"gemma", {.rope_pairs_halves = true, .is_gemma = true}},
    {"gemma2", {.rope_pairs_halves = true, .is_gemma = true, .norms_branches = true}},
});

const Architecture* find_architecture(std::string_view name) {
  for (const Architecture& known : kArchitectures) {
    if (known.name == name) return &known;
  }
  return nullptr;
}

// The keys under one architecture's prefix.
struct Keys {
  const Metadata& metadata;
  std::string prefix;

  // A `fallback` of 0 makes the key required.
  Result<size_t> count(const std::string& name, size_t limit, size_t fallback = 0) const {
    uint64_t value = fallback;
    if (fallback == 0 || metadata.has(prefix + name)) {
      GANGLION_ASSIGN(value, metadata.integer(prefix + name));
    }
    if (value < 1 || value > limit)
      return invalid("{}{} is {}; it must be 1 to {}", prefix, name, value, limit);
    return value;
  }

  Result<float> positive(const std::string& name, float fallback = 0) const {
    if (fallback != 0 && !metadata.has(prefix + name)) return fallback;
    GANGLION_ASSIGN(const double value, metadata.number(prefix + name));
    if (value < 1e-20 || value > 1e20)
      return invalid("{}{} is out of range: {}", prefix, name, value);
    return static_cast<float>(value);
  }
};

Status read_gemma2(const Keys& keys, Shape& shape) {
  GANGLION_ASSIGN(shape.attention_cap, keys.positive("attn_logit_softcapping", 50));
  GANGLION_ASSIGN(shape.logit_cap, keys.positive("final_logit_softcapping", 30));
  GANGLION_ASSIGN(shape.window, keys.count("attention.sliding_window", 1 << 24, 4096));
  // GGUF has no key for the scale, and only the 27B model, of this width, departs from the usual.
  if (shape.width == 4608) {
    shape.attention_scale =
        std::sqrt(static_cast<float>(shape.heads) / static_cast<float>(shape.width));
  }
  return {};
}

Status check_features(const Keys& keys, const Shape& shape) {
  if (const auto scaling = keys.metadata.text(keys.prefix + "rope.scaling.type");
      scaling.ok() && *scaling != "none") {
    return failure(Code::kUnsupported, "RoPE scaling ({}) is not supported", *scaling);
  }
  if (const auto factor = keys.metadata.number(keys.prefix + "rope.scale_linear");
      factor.ok() && *factor != 1) {
    return failure(Code::kUnsupported, "RoPE scaling (linear) is not supported");
  }
  GANGLION_ASSIGN(const size_t rotated, keys.count("rope.dimension_count", 512, shape.head_width));
  if (rotated != shape.head_width)
    return failure(Code::kUnsupported, "RoPE on part of a head is not supported");
  GANGLION_ASSIGN(const size_t value_width,
                  keys.count("attention.value_length", 512, shape.head_width));
  if (value_width != shape.head_width)
    return failure(Code::kUnsupported, "keys and values of different widths are not supported");
  if (shape.heads % shape.kv_heads != 0) {
    return invalid("{} heads cannot share {} KV heads", shape.heads, shape.kv_heads);
  }
  for (const size_t width : {shape.width, shape.ffn_width, shape.head_width}) {
    if (width % kTileRows != 0) {
      return failure(Code::kUnsupported, "a width of {} is not a multiple of {}", width, kTileRows);
    }
  }
  return {};
}

}  // namespace

Status Shape::check_architecture(std::string_view name) {
  if (find_architecture(name) != nullptr) return {};
  return failure(
      Code::kUnsupported,
      "the '{}' architecture is not supported (only llama, qwen2, qwen3, gemma and gemma2)", name);
}

Result<Shape> Shape::from_metadata(const Metadata& metadata) {
  Shape shape;
  GANGLION_ASSIGN(shape.architecture, metadata.text("general.architecture"));
  GANGLION_TRY(check_architecture(shape.architecture));
  static_cast<Variant&>(shape) = find_architecture(shape.architecture)->variant;
  const auto* tokens = metadata.find<std::vector<std::string>>("tokenizer.ggml.tokens");
  shape.vocabulary = tokens == nullptr ? 0 : tokens->size();
  const Keys keys{metadata, shape.architecture + "."};
  GANGLION_ASSIGN(shape.layers, keys.count("block_count", 256));
  GANGLION_ASSIGN(shape.width, keys.count("embedding_length", 1 << 15));
  GANGLION_ASSIGN(shape.ffn_width, keys.count("feed_forward_length", 1 << 17));
  GANGLION_ASSIGN(shape.heads, keys.count("attention.head_count", Shape::kMaxHeads));
  GANGLION_ASSIGN(shape.kv_heads,
                  keys.count("attention.head_count_kv", Shape::kMaxHeads, shape.heads));
  GANGLION_ASSIGN(shape.head_width,
                  keys.count("attention.key_length", 512, shape.width / shape.heads));
  GANGLION_ASSIGN(shape.max_context, keys.count("context_length", 1 << 24));
  GANGLION_ASSIGN(shape.norm_epsilon, keys.positive("attention.layer_norm_rms_epsilon"));
  GANGLION_ASSIGN(shape.rope_base, keys.positive("rope.freq_base", 10000));
  shape.attention_scale = 1 / std::sqrt(static_cast<float>(shape.head_width));
  if (shape.architecture == "gemma2") GANGLION_TRY(read_gemma2(keys, shape));
  GANGLION_TRY(check_features(keys, shape));
  return shape;
}

}  // namespace ganglion::llm
