#include "serve/schedule/engine.h"

#include <algorithm>

namespace ganglion::serve {
namespace {

// An allowance for the tokenizer's tables.
constexpr size_t kBytesForToken = 200;

size_t constraint_bytes(const llm::Model& model) {
  return std::clamp<size_t>(model.tokenizer().size() << 10, 4 << 20, 64 << 20);
}

}  // namespace

Result<std::unique_ptr<Engine>> Engine::open(const models::Card& card, size_t context,
                                             const ServiceSettings& settings, uint64_t room) {
  auto engine = std::make_unique<Engine>();
  engine->card = card;
  engine->weights_stamp = card->weights_stamp;
  engine->keep_alive = settings.keep_alive;
  GANGLION_ASSIGN(engine->model, llm::Model::load(card->weights_path));
  const llm::Model& model = *engine->model;
  engine->chat_template = model.chat_template();
  engine->constraints =
      std::make_unique<LruCache<llm::Constraint>>("constraint", constraint_bytes(model));

  GANGLION_ASSIGN(const llm::Gguf file, llm::parse_gguf(model.file().bytes()));
  const auto pooling = file.metadata.integer(model.shape().architecture + ".pooling_type");
  const bool* adds_end = file.metadata.find<bool>("tokenizer.ggml.add_eos_token");
  engine->embeds_mean = pooling.ok() && *pooling == 1;
  engine->embeds_end = adds_end != nullptr && *adds_end && model.tokenizer().eos();

  uint64_t fixed = model.file().bytes().size() + model.tokenizer().size() * kBytesForToken +
                   constraint_bytes(model);
  llm::SessionOptions& options = engine->options;
  if (!card->adapter_path.empty()) {
    GANGLION_ASSIGN(const MappedFile adapter, MappedFile::open(card->adapter_path));
    GANGLION_ASSIGN(options.adapter, llm::Adapter::parse(adapter.bytes()));
    fixed += 2 * adapter.bytes().size();  // It is held as F32.
  }
  options.context = std::min(context, model.shape().max_context);
  options.has_byte_cache = settings.has_byte_cache;
  options.cache_tokens = std::min<size_t>(settings.cache_tokens, 64 * options.context);
  for (;; options.cache_tokens /= 2) {
    engine->bytes = fixed + llm::Batcher::memory_needed(model, options);
    if (engine->bytes <= room || options.cache_tokens <= options.context) return engine;
  }
}

Status Engine::start(llm::ThreadPool& threads) {
  GANGLION_ASSIGN(batcher, llm::Batcher::create(model, threads, options));
  batcher->warm_up();
  return {};
}

}  // namespace ganglion::serve
