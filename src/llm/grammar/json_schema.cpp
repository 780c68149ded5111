#include "llm/grammar/json_schema.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "llm/grammar/json_syntax.h"

namespace ganglion::llm {
namespace {

using Json = nlohmann::ordered_json;
using Rule = Grammar::Rule;

constexpr int kMaxNesting = 64;
constexpr size_t kMaxCount = 4096;
constexpr size_t kMaxListedIntegers = 1000;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_annotation(std::string_view key) {
  return is_one_of(
      key, {"$schema", "$id", "$comment", "$defs", "definitions", "title", "description", "default",
            "examples", "format", "deprecated", "readOnly", "writeOnly"});
}

Status allow_only(const Json& schema, std::initializer_list<std::string_view> keywords) {
  for (const auto& member : schema.items()) {
    if (is_annotation(member.key()) || is_one_of(member.key(), keywords)) continue;
    return failure(Code::kUnsupported, "the keyword '{}' is not supported here",
                   printable(member.key().substr(0, 40)));
  }
  return {};
}

Result<std::optional<size_t>> count_at(const Json& schema, const char* key) {
  if (!schema.contains(key)) return std::optional<size_t>();
  if (!schema[key].is_number_unsigned() || schema[key].get<uint64_t>() > kMaxCount) {
    return invalid("{} must be a whole number up to {}", key, kMaxCount);
  }
  return std::optional(schema[key].get<size_t>());
}

Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

bool has_type(const Json& value, const Json& types) {
  return std::any_of(types.begin(), types.end(), [&](const Json& type) {
    return type == value.type_name() || (type == "integer" && value.is_number_integer());
  });
}

class Compiler {
 public:
  explicit Compiler(const Json& document) : document_(document) {}

  Result<Grammar> run() && {
    GANGLION_ASSIGN(const Rule root, compile(document_, 0));
    GANGLION_TRY(grammar_.finish(root));
    return std::move(grammar_);
  }

 private:
  Result<Rule> compile(const Json& schema, int depth) {
    if (depth > kMaxNesting) return failure(Code::kUnsupported, "it is nested too deeply");
    if (grammar_.size() > Grammar::kMaxRules) return failure(Code::kUnsupported, "it is too large");
    if (schema.is_boolean()) return schema.get<bool>() ? json_.value : grammar_.choice({});
    if (!schema.is_object()) return invalid("a schema must be an object or a boolean");
    if (schema.contains("$ref")) return reference(schema, depth);
    if (schema.contains("anyOf")) return any_of(schema, depth);
    if (schema.contains("enum") || schema.contains("const")) return listed(schema);
    GANGLION_TRY(allow_only(
        schema, {"type", "properties", "required", "additionalProperties", "items", "minItems",
                 "maxItems", "minLength", "maxLength", "minimum", "maximum"}));
    if (!schema.contains("type")) {
      if (schema.contains("properties")) return object(schema, depth);
      GANGLION_TRY(allow_only(schema, {}).within("a schema with no type"));
      return json_.value;
    }
    std::vector<Grammar::Sequence> choices;
    for (const Json& type : as_list(schema["type"])) {
      if (choices.size() == 7) return invalid("'type' lists too many");
      GANGLION_ASSIGN(const Rule rule, typed(type, schema, depth));
      choices.push_back({rule});
    }
    return grammar_.choice(std::move(choices));
  }

  Result<Rule> typed(const Json& type, const Json& schema, int depth) {
    if (type == "null") return json_.null;
    if (type == "boolean") return json_.boolean;
    if (type == "integer" || type == "number") return numeric(schema, type == "integer");
    if (type == "object") return object(schema, depth);
    if (type != "string" && type != "array")
      return invalid("{} is not a type", printable(type.dump().substr(0, 40)));
    GANGLION_ASSIGN(const auto least, count_at(schema, type == "array" ? "minItems" : "minLength"));
    GANGLION_ASSIGN(const auto most, count_at(schema, type == "array" ? "maxItems" : "maxLength"));
    if (type == "string")
      return least || most ? json_.string_of(least.value_or(0), most) : json_.string;
    GANGLION_ASSIGN(const Rule item, compile_at(schema, "items", depth));
    return json_.list_of('[', item, least.value_or(0), most, ']');
  }

  Result<Rule> compile_at(const Json& schema, const std::string& key, int depth) {
    if (!schema.contains(key)) return json_.value;
    const auto rule = compile(schema[key], depth + 1);
    GANGLION_TRY(rule.status().within(printable(key.substr(0, 40))));
    return *rule;
  }

  Result<Rule> numeric(const Json& schema, bool is_whole) {
    const Json low = schema.value("minimum", Json());
    const Json high = schema.value("maximum", Json());
    if (high.is_null() && low.is_null()) return is_whole ? json_.integer : json_.number;
    if (high.is_null() && low == 0) return is_whole ? json_.natural : json_.unsigned_number;
    const auto is_small = [](const Json& bound) {
      return bound.is_number_integer() && std::abs(bound.get<double>()) < 1e9;
    };
    if (!is_small(low) || !is_small(high) ||
        high.get<int64_t>() - low.get<int64_t>() > int64_t{kMaxListedIntegers}) {
      return failure(
          Code::kUnsupported,
          "minimum and maximum must be whole numbers at most {} apart, or a minimum of 0 alone",
          kMaxListedIntegers);
    }
    const Rule decimals = grammar_.sequence({'.', grammar_.repeat(grammar_.byte_in("09"), 1, 6)});
    std::vector<Grammar::Sequence> choices;
    for (int64_t whole = low.get<int64_t>(); whole <= high.get<int64_t>(); ++whole) {
      choices.push_back({grammar_.text(std::to_string(whole))});
      if (is_whole || whole == high) continue;
      // The numbers between this one and the next.
      choices.push_back(
          {grammar_.text(whole < 0 ? fmt::format("-{}", -whole - 1) : std::to_string(whole)),
           decimals});
    }
    return grammar_.choice(std::move(choices));
  }

  // Members come in the schema's order, and none that it does not name.
  Result<Rule> object(const Json& schema, int depth) {
    static const Json kNone = Json::object();
    const Json& properties = schema.contains("properties") ? schema["properties"] : kNone;
    const Json required = schema.value("required", Json::array());
    if (!properties.is_object() || !required.is_array())
      return invalid("'properties' must be an object, and 'required' a list");
    for (const Json& name : required) {
      if (!name.is_string() || !properties.contains(name.get<std::string>())) {
        return failure(Code::kUnsupported, "{} is required but is not in 'properties'",
                       printable(name.dump().substr(0, 40)));
      }
    }
    if (properties.empty()) {
      GANGLION_ASSIGN(const Rule value, compile_at(schema, "additionalProperties", depth));
      return json_.map_of(value);
    }
    // The members from some point on, when none came before them and when one did.
    Rule opening = grammar_.sequence({});
    Rule following = opening;
    for (auto member = properties.rbegin(); member != properties.rend(); ++member) {
      GANGLION_ASSIGN(const Rule value, compile_at(properties, member.key(), depth));
      const Rule key = grammar_.text(Json(member.key()).dump() + ": ");
      const bool is_optional =
          std::find(required.begin(), required.end(), member.key()) == required.end();
      const auto or_skip = [&](Grammar::Sequence present, Rule skipped) {
        return is_optional ? grammar_.choice({std::move(present), {skipped}})
                           : grammar_.sequence(std::move(present));
      };
      opening = or_skip({key, value, following}, opening);
      following = or_skip({json_.comma, key, value, following}, following);
    }
    return grammar_.sequence({'{', opening, '}'});
  }

  Result<Rule> listed(const Json& schema) {
    const bool is_const = schema.contains("const");
    GANGLION_TRY(allow_only(schema, {"type", is_const ? "const" : "enum"}));
    const Json values = is_const ? Json::array({schema["const"]}) : schema["enum"];
    if (!values.is_array()) return invalid("'enum' must be a list");
    const Json types = as_list(schema.value("type", Json::array()));
    if (types.size() > 7) return invalid("'type' lists too many");
    std::vector<Grammar::Sequence> choices;
    for (const Json& value : values) {
      if (types.empty() || has_type(value, types)) choices.push_back({grammar_.text(value.dump())});
    }
    return grammar_.choice(std::move(choices));
  }

  Result<Rule> any_of(const Json& schema, int depth) {
    GANGLION_TRY(allow_only(schema, {"anyOf"}));
    if (!schema["anyOf"].is_array()) return invalid("'anyOf' must be a list");
    std::vector<Grammar::Sequence> choices;
    for (const Json& option : schema["anyOf"]) {
      GANGLION_ASSIGN(const Rule rule, compile(option, depth + 1));
      choices.push_back({rule});
    }
    return grammar_.choice(std::move(choices));
  }

  const Json* resolve(const std::string& target) const {
    if (!target.starts_with('#')) return nullptr;
    try {
      return &document_.at(Json::json_pointer(target.substr(1)));
    } catch (const Json::exception&) {
      return nullptr;
    }
  }

  Result<Rule> reference(const Json& schema, int depth) {
    GANGLION_TRY(allow_only(schema, {"$ref"}));
    const Json* target =
        schema["$ref"].is_string() ? resolve(schema["$ref"].get<std::string>()) : nullptr;
    if (target == nullptr)
      return invalid("$ref {} is not in this schema",
                     printable(schema["$ref"].dump().substr(0, 60)));
    if (references_.contains(target)) return references_[target];
    const Rule rule = references_[target] = grammar_.choice({});
    GANGLION_ASSIGN(const Rule content, compile(*target, depth + 1));
    grammar_.define(rule, {{content}});
    return rule;
  }

  const Json& document_;
  Grammar grammar_;
  JsonSyntax json_{grammar_};
  std::map<const Json*, Rule> references_;
};

}  // namespace

Result<Grammar> grammar_of_schema(std::string_view schema) {
  if (schema.size() > kMaxSchemaBytes)
    return invalid("it is longer than {} bytes", kMaxSchemaBytes);
  bool is_too_deep = false;
  const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
    is_too_deep |= depth > 2 * kMaxNesting;
    return !is_too_deep;
  };
  try {
    const Json document = Json::parse(schema, watch_depth);
    if (is_too_deep) return failure(Code::kUnsupported, "it is nested too deeply");
    return Compiler(document).run();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    return invalid("it is not JSON: {}", printable(message.substr(message.find(' ') + 1, 200)));
  }
}

}  // namespace ganglion::llm
