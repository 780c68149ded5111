#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/command.h"
#include "cli/model_argument.h"
#include "models/catalog.h"
#include "models/json.h"

namespace ganglion::cli::models_command {
namespace {

using models::Json;

struct Listed {
  std::string name;
  uint64_t bytes;
  std::string path;
};

void print_json(const std::vector<Listed>& stored) {
  std::string items;
  for (const Listed& model : stored) {
    items += fmt::format(R"({}{{"name": {}, "bytes": {}, "path": {}}})", items.empty() ? "" : ", ",
                         Json::quote(model.name), model.bytes, Json::quote(model.path));
  }
  fmt::print("[{}]\n", items);
}

void print_table(const std::vector<Listed>& stored) {
  if (stored.empty())
    return fmt::print(stderr, "No models yet. `ganglion pull` gets the default one.\n");
  size_t width = 0;
  for (const Listed& model : stored) width = std::max(width, model.name.size());
  for (const Listed& model : stored) {
    fmt::print("{:<{}}  {:>8}\n", model.name, width,
               with_si_prefix(static_cast<double>(model.bytes), "B"));
  }
}

Status list(bool json) {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  GANGLION_ASSIGN(const auto files, store.list());
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  std::vector<Listed> stored;
  stored.reserve(files.size());
  for (const models::StoredModel& file : files)
    stored.push_back({file.name.text(), file.bytes, file.path});
  for (const models::Card& card : catalog->list()) {
    if (card->store) stored.push_back({card->name, card->bytes, card->weights_path});
  }
  std::sort(stored.begin(), stored.end(),
            [](const Listed& a, const Listed& b) { return a.name < b.name; });
  (json ? print_json : print_table)(stored);
  return {};
}

Status remove_model(const std::string& text) {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  const auto name = models::ModelName::parse(text);
  const auto layered = models::OllamaName::parse(text);
  const bool is_file = name.ok() && store.has(*name);
  if (!is_file && layered.ok() && catalog->has_layers(*layered)) return catalog->remove(text);
  return name.ok() ? store.remove(*name) : name.status();
}

const Registration kModels([] {
  const auto json = std::make_shared<bool>();
  return Command{
      "models", "List the stored models", {{"--json", "Print JSON", json.get()}}, [json] {
        return list(*json);
      }};
});

const Registration kRemove([] {
  const auto name = std::make_shared<std::string>();
  return Command{"models remove",
                 "Remove a stored model, or an unfinished download",
                 {{"NAME", "The model's name", name.get(), true}},
                 [name] { return remove_model(*name); }};
});

}  // namespace
}  // namespace ganglion::cli::models_command
