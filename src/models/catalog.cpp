#include "models/catalog.h"

#include <algorithm>

#include "base/environment.h"
#include "base/text.h"
#include "models/ollama/create.h"

namespace ganglion::models {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxRecent = 64;
constexpr auto kRecentFor = std::chrono::seconds(1);

Status not_found(const std::string& name) {
  return failure(Code::kNotFound, "model '{}' not found", name);
}

Card shared(ModelCard card) { return std::make_shared<const ModelCard>(std::move(card)); }

Result<ModelCard> card_of(const StoredModel& model) {
  GANGLION_ASSIGN(const OllamaName name, OllamaName::parse(model.name.text()));
  return ModelCard::of_file(name, model.path);
}

bool is_file(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode);
}

}  // namespace

Catalog::Catalog(Store files, const std::string& ollama_store)
    : files_(std::move(files)), layers_(files_.home() + "/layers") {
  if (!ollama_store.empty()) ollamas_.emplace(ollama_store);
}

std::string Catalog::usual_ollama_store() {
  if (std::string chosen = first_variable({"OLLAMA_MODELS"}); !chosen.empty()) return chosen;
  const std::string users = first_variable({"HOME"}) + "/.ollama/models";
  const bool has_models = access((users + "/manifests").c_str(), R_OK) == 0;
  const std::string systems = "/usr/share/ollama/.ollama/models";
  return has_models || access(systems.c_str(), R_OK) != 0 ? users : systems;
}

Card Catalog::pinned(const OllamaName& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = pinned_.find(name.key());
  return found == pinned_.end() ? nullptr : found->second;
}

// A file with no tag answers to "latest".
std::optional<ModelName> Catalog::file_named(const OllamaName& name) const {
  auto file = ModelName::parse(name.text());
  if (!file.ok()) return std::nullopt;
  if (!files_.has(*file) && ascii_lowercase(file->tag) == "latest") file->tag.clear();
  return files_.has(*file) ? std::optional(*file) : std::nullopt;
}

Result<ModelCard> Catalog::look_up(const std::string& text, const OllamaName& name) const {
  if (const auto file = file_named(name)) return card_of({*file, files_.path_of(*file)});
  for (const LayerStore* store : {&layers_, ollamas_ ? &*ollamas_ : nullptr}) {
    if (const auto stored = store != nullptr ? store->find(name) : std::nullopt)
      return ModelCard::of_manifest(*store, *stored);
  }
  auto shortened = ModelName::parse(name.key());
  if (!shortened.ok()) return not_found(text);
  if (shortened->tag == "latest") shortened->tag.clear();
  const auto model = files_.find(*shortened);
  if (model.ok()) return card_of(*model);
  return model.status().code() == Code::kNotFound ? not_found(text) : model.status();
}

Result<Card> Catalog::find(const std::string& name) const {
  const Clock::time_point now = Clock::now();
  Card card;
  {
    const std::lock_guard lock(mutex_);
    const auto known = recent_.find(name);
    if (known != recent_.end() && now < known->second.found_at + kRecentFor)
      card = known->second.card;
  }
  if (card && file_stamp(card->path) == card->stamp) return card;

  GANGLION_ASSIGN(const OllamaName parsed, OllamaName::parse(name));
  if (Card kept = pinned(parsed)) return kept;
  GANGLION_ASSIGN(ModelCard found, look_up(name, parsed));
  GANGLION_ASSIGN(const OllamaName whole, OllamaName::parse(found.name));
  if (Card kept = pinned(whole)) return kept;
  card = shared(std::move(found));
  const std::lock_guard lock(mutex_);
  if (recent_.size() == kMaxRecent) recent_.clear();
  recent_[name] = {card, now};
  return card;
}

std::vector<Card> Catalog::list() const {
  std::map<std::string, Card> by_name;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, card] : pinned_) by_name.emplace(ascii_lowercase(card->name), card);
  }
  const auto add = [&](Result<ModelCard> card) {
    if (!card.ok()) return;
    const std::string key = ascii_lowercase(card->name);
    by_name.emplace(key, shared(*std::move(card)));
  };
  if (const auto stored = files_.list(); stored.ok()) {
    for (const StoredModel& model : *stored) add(card_of(model));
  }
  for (const LayerStore* store : {&layers_, ollamas_ ? &*ollamas_ : nullptr}) {
    if (store == nullptr) continue;
    for (const OllamaName& name : store->names()) add(ModelCard::of_manifest(*store, name));
  }
  std::vector<Card> cards;
  cards.reserve(by_name.size());
  for (auto& [key, card] : by_name) cards.push_back(std::move(card));
  std::stable_sort(cards.begin(), cards.end(),
                   [](const Card& a, const Card& b) { return a->modified > b->modified; });
  return cards;
}

Result<Card> Catalog::pin(const std::string& name_or_path) {
  std::string name = name_or_path;
  Card card;
  if (is_file(name_or_path) || name_or_path.ends_with(".gguf")) {
    name.erase(0, name.rfind('/') + 1);
    if (name.ends_with(".gguf")) name.resize(name.size() - 5);
    // As in the store's own file names.
    std::replace(name.begin(), name.end(), '+', '/');
    std::replace(name.begin(), name.end(), '@', ':');
    GANGLION_ASSIGN(const OllamaName parsed, OllamaName::parse(name));
    GANGLION_ASSIGN(ModelCard file, ModelCard::of_file(parsed, name_or_path));
    card = shared(std::move(file));
  } else {
    GANGLION_ASSIGN(card, find(name));
  }
  const std::lock_guard lock(mutex_);
  for (const std::string& each : {name, card->name}) {
    GANGLION_ASSIGN(const OllamaName parsed, OllamaName::parse(each));
    if (pinned_.emplace(parsed.key(), card).first->second->digest != card->digest)
      return invalid("two preloaded models are named {}", parsed.text());
  }
  recent_.clear();
  return card;
}

// Whoever could replace the agent's model could steer its rules.
Status Catalog::check_unprotected(const OllamaName& name) const {
  if (pinned(name)) return invalid("{} is preloaded, so it cannot be changed", name.text());
  if (name.key().starts_with("ganglion/"))
    return invalid("the names under ganglion/ are kept for the agent's own models");
  return {};
}

Result<OllamaName> Catalog::writable(const std::string& name) const {
  GANGLION_ASSIGN(OllamaName parsed, OllamaName::parse(name));
  GANGLION_TRY(check_unprotected(parsed));
  if (file_named(parsed))
    return invalid("{} is the name of a stored GGUF file; delete that first", parsed.text());
  return parsed;
}

Status Catalog::forget(Status outcome) const {
  const std::lock_guard lock(mutex_);
  recent_.clear();
  return outcome;
}

Status Catalog::pull(const Registry& registry, const std::string& name) const {
  GANGLION_ASSIGN(const OllamaName parsed, writable(name));
  return forget(registry.pull(layers_, parsed));
}

Status Catalog::create(const CreateRequest& request) const {
  GANGLION_ASSIGN(const OllamaName name, writable(request.name));
  Card base;
  if (!request.from.empty()) {
    GANGLION_ASSIGN(base, find(request.from));
  }
  GANGLION_ASSIGN(const Manifest manifest, create_layers(layers_, base.get(), request));
  return forget(layers_.commit(name, manifest.json()));
}

Status Catalog::copy(const std::string& source, const std::string& destination) const {
  GANGLION_TRY(OllamaName::parse(source).status());
  return create({destination, source});
}

Status Catalog::remove(const std::string& name) const {
  GANGLION_ASSIGN(const OllamaName parsed, OllamaName::parse(name));
  GANGLION_TRY(check_unprotected(parsed));
  if (const auto file = file_named(parsed)) return forget(files_.remove(*file));
  if (const auto stored = layers_.find(parsed)) return forget(layers_.remove(*stored));
  if (!has_layers(parsed)) return not_found(name);
  return invalid("{} is in Ollama's store, which Ganglion only reads; remove it with Ollama", name);
}

}  // namespace ganglion::models
