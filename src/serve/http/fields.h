#pragma once

#include <memory>
#include <optional>

#include "llm/text/json_value.h"

namespace ganglion::serve {

// Reads a JSON object of a request. A member that is absent or null reads as empty. So does one of
// the wrong kind, and then status() names the first, so that a handler need check only once.
class Fields {
 public:
  Fields() : Fields(std::make_shared<Document>(), nullptr, "") {}
  static Result<Fields> parse(std::string_view json);

  // Null if it is absent or null.
  const llm::JsonValue* find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }
  bool is_text(std::string_view key) const {
    return has(key) && find(key)->as<std::string>() != nullptr;
  }
  std::vector<std::string> keys() const;

  std::string text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key, int64_t min = INT64_MIN,
                                 int64_t max = INT64_MAX) const;
  // One text stands for a list of one.
  std::vector<std::string> texts(std::string_view key) const;
  std::vector<int32_t> integers(std::string_view key) const;
  Fields object(std::string_view key) const;
  std::vector<Fields> objects(std::string_view key) const;
  // An object as JSON text.
  std::string json(std::string_view key) const;

  // Records "<key> <complaint>", unless something else was wrong first.
  void complain(std::string_view key, std::string_view complaint) const;
  const Status& status() const { return document_->status; }

 private:
  struct Document {
    llm::JsonValue root;
    Status status;
  };

  Fields(std::shared_ptr<Document> document, const llm::jinja::Dict* members, std::string path)
      : document_(std::move(document)), members_(members), path_(std::move(path)) {}
  template <typename T>
  const T* expect(const llm::JsonValue* value, std::string_view key, std::string_view kind) const;
  const llm::jinja::List& list(std::string_view key) const;

  std::shared_ptr<Document> document_;
  const llm::jinja::Dict* members_;
  std::string path_;
};

}  // namespace ganglion::serve
