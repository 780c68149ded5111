#include "tiny_model.h"

#include "llm/format/gguf_writer.h"
#include "llm/format/quantize.h"
#include "llm/format/random_blocks.h"
#include "llm/text/byte_alphabet.h"
#include "llm/transformer/projection.h"

namespace ganglion::llm {

using test::must;

std::vector<uint8_t> random_weights(TensorType type, size_t count, float size, Random& random) {
  std::vector<uint8_t> bytes(byte_size(type, count));
  if (!info(type).has_minimum && type != TensorType::kQ6_K) {
    std::vector<float> values(count);
    for (float& value : values) value = size * static_cast<float>(2 * random.unit() - 1);
    must(quantize(type, values, bytes.data()));
    return bytes;
  }
  fill_random_blocks(type, size, random, bytes);
  return bytes;
}

std::vector<Token> random_tokens(size_t count, uint64_t seed) {
  Random random(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random.below(kTinyVocabulary));
  return tokens;
}

std::string corrupted(std::string bytes, size_t within, Random& random) {
  for (uint32_t left = random.between(1, 3); left > 0; --left) {
    bytes[random.below(within)] =
        static_cast<char>(random.pick({0U, 1U, 0x80U, 0xffU, random.below(256)}));
  }
  return bytes;
}

void Draft::add(const std::string& name, TensorType type, size_t rows, size_t columns, float size) {
  Random random(std::hash<std::string>()(name));
  tensors[name] = {type, rows, columns, random_weights(type, rows * columns, size, random)};
}

std::string Draft::bytes() const {
  std::vector<TensorSource> sources;
  for (const auto& named : tensors) {
    const Entry& entry = named.second;
    sources.push_back(
        {named.first, entry.type, entry.rows, entry.columns, [&entry](std::span<uint8_t> out) {
           std::copy(entry.bytes.begin(), entry.bytes.end(), out.begin());
           return Status();
         }});
  }
  std::string file;
  must(write_gguf(metadata, sources, [&](std::span<const uint8_t> part) {
    file.append(reinterpret_cast<const char*>(part.data()), part.size());
    return Status();
  }));
  return file;
}

Result<std::shared_ptr<const Model>> Draft::load(const KernelSet* kernels) const {
  const test::TempDir dir;
  return Model::load(dir.write("tiny.gguf", bytes()), kernels);
}

Result<std::shared_ptr<const Adapter>> Draft::adapter() const {
  const std::string shifted = " " + bytes();  // An embedded adapter may be at any address.
  return Adapter::parse(bytes_of(shifted).subspan(1));
}

Metadata tiny_tokenizer(const std::string& family) {
  std::vector<std::string> tokens(256);
  for (int byte = 0; byte < 256; ++byte)
    tokens[byte] = spell_bytes(std::string(1, static_cast<char>(byte)));
  tokens.insert(tokens.end(), {"ab", "bc", "abc", spell_bytes(" a"), "aa", "12"});
  std::vector<int32_t> kinds(tokens.size(), static_cast<int32_t>(TokenKind::kNormal));
  tokens.insert(tokens.end(), {"<|im_start|>", "<|im_end|>", "<|im_end|>!"});
  kinds.resize(tokens.size(), static_cast<int32_t>(TokenKind::kControl));
  Metadata metadata;
  metadata.set("tokenizer.ggml.model", std::string("gpt2"));
  metadata.set("tokenizer.ggml.pre", family);
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.token_type", kinds);
  metadata.set("tokenizer.ggml.merges", std::vector<std::string>{"b c", "a b", "ab c", "a a",
                                                                 spell_bytes(" ") + " a", "1 2"});
  metadata.set("tokenizer.ggml.bos_token_id", uint32_t{kTinyBos});
  metadata.set("tokenizer.ggml.eos_token_id", uint32_t{kTinyEos});
  return metadata;
}

Draft tiny_model(TensorType type, const std::string& architecture) {
  const uint32_t width = info(type).block_values == 256 ? 256 : 64;
  Draft draft{tiny_tokenizer()};
  draft.metadata.set("general.architecture", architecture);
  for (const auto& [key, value] :
       std::map<std::string, uint32_t>{{".block_count", 2},
                                       {".embedding_length", width},
                                       {".feed_forward_length", width == 64 ? 96 : 256},
                                       {".attention.head_count", 4},
                                       {".attention.head_count_kv", 2},
                                       {".context_length", 256}}) {
    draft.metadata.set(architecture + key, value);
  }
  draft.metadata.set(architecture + ".attention.layer_norm_rms_epsilon", 1e-5F);
  if (architecture == "gemma2") draft.metadata.set("gemma2.attention.sliding_window", kTinyWindow);
  const Shape shape = must(Shape::from_metadata(draft.metadata));
  const float size = 3 / std::sqrt(static_cast<float>(width));
  draft.add("token_embd.weight", type, kTinyVocabulary, width, size);
  draft.add("output_norm.weight", TensorType::kF32, 1, width, 1);
  if (architecture == "qwen2") draft.add("output.weight", type, kTinyVocabulary, width, size);
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t norm = 0; norm < kNorms; ++norm) {
      if (const size_t length = norm_width(shape, norm))
        draft.add(norm_name(layer, norm), TensorType::kF32, 1, length, 1);
    }
    for (size_t projection = 0; projection < kProjections; ++projection) {
      const std::string name = projection_name(layer, projection);
      const size_t rows = output_width(shape, projection);
      draft.add(name + ".weight", type, rows, input_width(shape, projection), size);
      if (architecture == "qwen2" && projection <= kValue)
        draft.add(name + ".bias", TensorType::kF32, 1, rows, 1);
    }
  }
  return draft;
}

Draft tiny_adapter(const Shape& shape, size_t rank) {
  Draft draft;
  draft.metadata.set("adapter.type", std::string("lora"));
  draft.metadata.set("adapter.lora.alpha", static_cast<float>(2 * rank));
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t projection = 0; projection < kProjections; ++projection) {
      const std::string name = projection_name(layer, projection);
      draft.add(name + ".weight.lora_a", TensorType::kF16, rank, input_width(shape, projection),
                0.15F);
      draft.add(name + ".weight.lora_b", TensorType::kF32, output_width(shape, projection), rank,
                0.15F);
    }
  }
  return draft;
}

std::vector<float> logits_of(Session& session, std::span<const Token> prompt) {
  const auto logits = must(session.logits(prompt));
  return {logits.begin(), logits.end()};
}

std::vector<float> logits_of(const std::shared_ptr<const Model>& model,
                             std::span<const Token> prompt, const SessionOptions& options,
                             size_t threads) {
  ThreadPool pool(threads);
  Session session = must(Session::create(model, pool, options));
  return logits_of(session, prompt);
}

float largest_difference(std::span<const float> a, std::span<const float> b) {
  float largest = a.size() == b.size() ? 0 : INFINITY;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

}  // namespace ganglion::llm
