#include "llm/text/json_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "llm/text/utf8.h"

namespace ganglion::llm {
namespace {

// The events of nlohmann's SAX parser.
class Builder {
 public:
  bool null() { return place({nullptr}); }
  bool boolean(bool value) { return place({value}); }
  bool number_integer(int64_t value) { return place({value}); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? place({static_cast<int64_t>(value)})
                              : place({static_cast<double>(value)});
  }
  bool number_float(double value, const std::string& /*text*/) { return place({value}); }
  bool string(std::string& text) { return place({std::move(text)}); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*size*/) { return open({jinja::Dict()}); }
  bool start_array(size_t /*size*/) { return open({jinja::List()}); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    auto& members = std::get<jinja::Dict>(open_.back().data);
    std::erase_if(members, [&](const jinja::Member& member) { return member.key == name; });
    members.push_back({std::move(name)});
    return members.size() <= kMaxJsonMembers ||
           refuse(invalid("an object has more than {} members", kMaxJsonMembers));
  }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    const std::string_view message = error.what();
    return refuse(invalid("not JSON: {}", printable(message.substr(message.find(' ') + 1, 160))));
  }

  Result<JsonValue> result() && {
    if (!status_.ok()) return status_;
    return std::move(root_);
  }

 private:
  bool refuse(Status status) {
    status_ = std::move(status);
    return false;
  }

  bool open(JsonValue container) {
    open_.push_back(std::move(container));
    return open_.size() <= kMaxJsonNesting ||
           refuse(invalid("the JSON is nested more than {} deep", kMaxJsonNesting));
  }

  bool close() {
    JsonValue finished = std::move(open_.back());
    open_.pop_back();
    return place(std::move(finished));
  }

  bool place(JsonValue value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* list = std::get_if<jinja::List>(&open_.back().data)) {
      list->push_back(std::move(value));
    } else {
      std::get<jinja::Dict>(open_.back().data).back().value = std::move(value);
    }
    return ++values_ <= kMaxJsonValues ||
           refuse(invalid("the JSON has more than {} values", kMaxJsonValues));
  }

  std::vector<JsonValue> open_;
  JsonValue root_;
  size_t values_ = 0;
  Status status_;
};

}  // namespace

Result<JsonValue> parse_json(std::string_view text) {
  Builder builder;
  nlohmann::json::sax_parse(valid_utf8(text), &builder);
  return std::move(builder).result();
}

}  // namespace ganglion::llm
