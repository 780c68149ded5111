#include "models/convert/checkpoint.h"

#include "base/file.h"

namespace ganglion::models {

bool Checkpoint::is_weights(std::string_view name) {
  return name == "model.safetensors" ||
         (name.starts_with("model-") && name.ends_with(".safetensors"));
}

bool Checkpoint::needs(std::string_view name) {
  return is_weights(name) || name == "config.json" || name == "tokenizer.json" ||
         name == "tokenizer_config.json" || name == "chat_template.jinja";
}

Result<std::string> Checkpoint::read_text(const std::string& name) const {
  if (!has(name)) return failure(Code::kNotFound, "{} is missing", name);
  return read_file(paths.at(name), 64'000'000);
}

Result<Json> Checkpoint::read_json(const std::string& name) const {
  GANGLION_ASSIGN(const std::string text, read_text(name));
  auto json = Json::parse(text);
  if (!json.ok()) return json.status().within(name);
  return json;
}

}  // namespace ganglion::models
