#pragma once

#include <memory>
#include <mutex>

#include "models/model_card.h"
#include "models/ollama/registry.h"
#include "models/store.h"

namespace ganglion::models {

using Card = std::shared_ptr<const ModelCard>;

// What a Modelfile says. Whatever is empty is kept from the base.
struct CreateRequest {
  std::string name;
  std::string from;     // A model, or else:
  std::string weights;  // The SHA-256 of an uploaded GGUF blob.
  std::string adapter;  // The same for a LoRA adapter.
  std::string go_template;
  std::string system;
  std::string parameters;  // A JSON object, which is merged with the base's.
  std::vector<llm::Message> messages;
  std::vector<std::string> licenses;  // Beside the base's.
};

// Every model by name. A name is looked up among the pinned models, the store's GGUF files, the
// store's own layered models and an Ollama store, which is never written; and last as a shortened
// name of a GGUF file. Thread-safe.
class Catalog {
 public:
  // `ollama_store` may be empty, for none.
  Catalog(Store files, const std::string& ollama_store);
  // $OLLAMA_MODELS, or where Ollama keeps the user's or else the system's models.
  static std::string usual_ollama_store();

  // A name that was found in the last second costs one stat().
  Result<Card> find(const std::string& name) const;
  // Newest first. A model that cannot be read is left out.
  std::vector<Card> list() const;
  // Serves a model, or a GGUF file under its file's name, and refuses any change to that name.
  Result<Card> pin(const std::string& name_or_path);

  // Whether either store of layers has exactly this name, even if the model is damaged.
  bool has_layers(const OllamaName& name) const {
    return layers_.find(name) || (ollamas_ && ollamas_->find(name));
  }
  // Where pulled and created models go.
  const LayerStore& layers() const { return layers_; }
  Status pull(const Registry& registry, const std::string& name) const;
  Status create(const CreateRequest& request) const;
  Status copy(const std::string& source, const std::string& destination) const;
  // Takes no shortened name.
  Status remove(const std::string& name) const;

 private:
  struct Recent {
    Card card;
    std::chrono::steady_clock::time_point found_at;
  };

  Card pinned(const OllamaName& name) const;
  std::optional<ModelName> file_named(const OllamaName& name) const;
  Result<ModelCard> look_up(const std::string& text, const OllamaName& name) const;
  Status check_unprotected(const OllamaName& name) const;
  Result<OllamaName> writable(const std::string& name) const;
  Status forget(Status outcome) const;

  Store files_;
  LayerStore layers_;
  std::optional<LayerStore> ollamas_;
  mutable std::mutex mutex_;
  std::map<std::string, Card> pinned_;  // By OllamaName::key().
  mutable std::map<std::string, Recent> recent_;
};

}  // namespace ganglion::models
