#include <memory>

#include "base/text.h"
#include "cli/command.h"
#include "models/json.h"
#include "models/store.h"

namespace ganglion::cli {
namespace {

using models::Json;

void print_json(const std::vector<models::StoredModel>& stored) {
  std::string items;
  for (const models::StoredModel& model : stored) {
    items += fmt::format(R"({}{{"name": {}, "bytes": {}, "path": {}}})", items.empty() ? "" : ", ",
                         Json::quote(model.name.text()), model.bytes, Json::quote(model.path));
  }
  fmt::print("[{}]\n", items);
}

void print_table(const std::vector<models::StoredModel>& stored) {
  if (stored.empty())
    return fmt::print(stderr, "No models yet. `ganglion pull` gets the default one.\n");
  size_t width = 0;
  for (const models::StoredModel& model : stored) width = std::max(width, model.name.text().size());
  for (const models::StoredModel& model : stored) {
    fmt::print("{:<{}}  {:>8}\n", model.name.text(), width,
               with_si_prefix(static_cast<double>(model.bytes), "B"));
  }
}

Status list(bool json) {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  GANGLION_ASSIGN(const auto stored, store.list());
  (json ? print_json : print_table)(stored);
  return {};
}

Status remove_model(const std::string& text) {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  GANGLION_ASSIGN(const models::ModelName name, models::ModelName::parse(text));
  return store.remove(name);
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
}  // namespace ganglion::cli
