#include "llm/grammar/json_schema.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/json_text.h"
#include "base/text.h"
#include "llm/grammar/json_pattern.h"
#include "llm/grammar/json_range.h"
#include "llm/grammar/json_syntax.h"

namespace ganglion::llm {
namespace {

using Json = nlohmann::ordered_json;
using Rule = Grammar::Rule;

constexpr int kMaxNesting = 64;
constexpr size_t kMaxCount = 4096;
constexpr size_t kMaxCalls = 16;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_annotation(std::string_view key) {
  return key.starts_with("x-") ||
         is_one_of(key, {"$schema", "$id", "$comment", "$defs", "definitions", "title",
                         "description", "default", "examples", "example", "format", "deprecated",
                         "readOnly", "writeOnly", "discriminator", "nullable", "uniqueItems",
                         "contentEncoding", "contentMediaType"});
}

// A larger maximum is lowered, which only narrows what is written.
Result<std::optional<size_t>> count_at(const Json& schema, const std::string& key) {
  if (!schema.contains(key)) return std::optional<size_t>();
  if (!schema[key].is_number_unsigned() ||
      (key.starts_with("min") && schema[key].get<uint64_t>() > kMaxCount)) {
    return invalid("{} must be a whole number up to {}", key, kMaxCount);
  }
  return std::optional(std::min(schema[key].get<size_t>(), kMaxCount));
}

Result<NumberRange> range_of(const Json& schema) {
  NumberRange range;
  for (const std::string key : {"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"}) {
    if (!schema.contains(key)) continue;
    if (!schema[key].is_number()) return invalid("{} must be a number", key);
    const auto bound = schema[key].get<double>();
    const bool is_low = key.ends_with("inimum");
    if (is_low ? bound < range.low : bound > range.high) continue;
    (is_low ? range.low : range.high) = bound;
    (is_low ? range.excludes_low : range.excludes_high) = key.starts_with("exclusive");
  }
  return range;
}

Result<Json> parse_schema(std::string_view schema) {
  if (schema.size() > kMaxSchemaBytes)
    return invalid("it is longer than {} bytes", kMaxSchemaBytes);
  bool is_too_deep = false;
  const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
    is_too_deep |= depth > 2 * kMaxNesting;
    return !is_too_deep;
  };
  try {
    Json document = Json::parse(schema, watch_depth);
    if (is_too_deep) return failure(Code::kUnsupported, "it is nested too deeply");
    return document;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    return invalid("it is not JSON: {}", printable(message.substr(message.find(' ') + 1, 200)));
  }
}

Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

bool has_type(const Json& value, const Json& types) {
  return std::any_of(types.begin(), types.end(), [&](const Json& type) {
    return type == value.type_name() || (type == "integer" && value.is_number_integer());
  });
}

class Compiler {
 public:
  Compiler(const Json& document, JsonSyntax& syntax, bool is_lenient)
      : document_(document), grammar_(syntax.grammar), json_(syntax), is_lenient_(is_lenient) {}

  Result<Rule> any_value() { return compile(document_, 0); }
  // The arguments of a call are an object, whatever the schema leaves unsaid.
  Result<Rule> arguments() {
    if (!document_.is_object()) return invalid("a schema must be an object");
    return document_.contains("$ref") ? any_value() : object(document_, 0);
  }

 private:
  Status allow_only(const Json& schema, std::initializer_list<std::string_view> keywords) const {
    for (const auto& member : schema.items()) {
      if (is_lenient_ || is_annotation(member.key()) || is_one_of(member.key(), keywords)) continue;
      return failure(Code::kUnsupported, "the keyword '{}' is not supported here",
                     printable(member.key().substr(0, 40)));
    }
    return {};
  }

  Result<Rule> compile(const Json& schema, int depth) {
    if (depth > kMaxNesting) return failure(Code::kUnsupported, "it is nested too deeply");
    if (grammar_.size() > Grammar::kMaxRules) return failure(Code::kUnsupported, "it is too large");
    if (schema.is_boolean()) return schema.get<bool>() ? json_.value : grammar_.choice({});
    if (!schema.is_object()) return invalid("a schema must be an object or a boolean");
    GANGLION_ASSIGN(const Rule rule, compile_keywords(schema, depth));
    const bool is_nullable = schema.contains("nullable") && schema["nullable"] == true;
    return is_nullable ? grammar_.choice({{rule}, {json_.null}}) : rule;
  }

  Result<Rule> compile_keywords(const Json& schema, int depth) {
    if (schema.contains("$ref")) return reference(schema, depth);
    for (const char* key : {"anyOf", "oneOf"}) {
      if (schema.contains(key)) return any_of(schema, key, depth);
    }
    if (schema.contains("allOf") && schema["allOf"].is_array() && schema["allOf"].size() == 1)
      return any_of(schema, "allOf", depth);
    if (schema.contains("enum") || schema.contains("const")) return listed(schema);
    GANGLION_TRY(allow_only(
        schema, {"type", "properties", "required", "additionalProperties", "propertyNames", "items",
                 "prefixItems", "minItems", "maxItems", "minLength", "maxLength", "pattern",
                 "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}));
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
    if (type == "string") return string(schema);
    if (type == "array") return array(schema, depth);
    if (is_lenient_) return json_.value;
    return invalid("{} is not a type", printable(type.dump().substr(0, 40)));
  }

  Result<Rule> string(const Json& schema) {
    GANGLION_ASSIGN(const auto least, count_at(schema, "minLength"));
    GANGLION_ASSIGN(const auto most, count_at(schema, "maxLength"));
    const auto text_at = [&](const char* key) {
      return schema.contains(key) && schema[key].is_string() ? schema[key].get<std::string>() : "";
    };
    const std::string pattern = text_at("pattern");
    if (least || most) {
      if (pattern.empty() || is_lenient_) return json_.string_of(least.value_or(0), most);
      return failure(Code::kUnsupported, "the keyword 'pattern' is not supported beside a length");
    }
    const std::string shape = pattern.empty() ? pattern_of_format(text_at("format")) : pattern;
    if (shape.empty()) return json_.string;
    auto rule = string_matching(grammar_, shape);
    return rule.ok() || !is_lenient_ ? std::move(rule) : json_.string;
  }

  Result<Rule> array(const Json& schema, int depth) {
    GANGLION_ASSIGN(const auto least, count_at(schema, "minItems"));
    GANGLION_ASSIGN(const auto most, count_at(schema, "maxItems"));
    if (!schema.contains("prefixItems")) {
      GANGLION_ASSIGN(const Rule item, compile_at(schema, "items", depth));
      return json_.list_of('[', item, least.value_or(0), most, ']');
    }
    const Json& items = schema["prefixItems"];
    if (!items.is_array() || least > items.size() || most.value_or(SIZE_MAX) < items.size())
      return failure(Code::kUnsupported, "'prefixItems' must list a whole array");
    Grammar::Sequence parts{'['};
    for (const Json& item : items) {
      if (parts.size() > 1) parts.push_back(json_.comma);
      GANGLION_ASSIGN(parts.emplace_back(), compile(item, depth + 1));
    }
    parts.push_back(']');
    return grammar_.sequence(std::move(parts));
  }

  Result<Rule> compile_at(const Json& schema, const std::string& key, int depth) {
    if (!schema.contains(key)) return json_.value;
    const auto rule = compile(schema[key], depth + 1);
    GANGLION_TRY(rule.status().within(printable(key.substr(0, 40))));
    return *rule;
  }

  Result<Rule> numeric(const Json& schema, bool is_whole) {
    GANGLION_ASSIGN(const NumberRange range, range_of(schema));
    if (std::isinf(range.high) && std::isinf(range.low))
      return is_whole ? json_.integer : json_.number;
    if (std::isinf(range.high) && range.low == 0 && !range.excludes_low)
      return is_whole ? json_.natural : json_.unsigned_number;
    return number_in(grammar_, range, is_whole);
  }

  Result<Rule> map(const Json& schema, int depth) {
    GANGLION_ASSIGN(const Rule value, compile_at(schema, "additionalProperties", depth));
    if (!schema.contains("propertyNames") || !schema["propertyNames"].is_object())
      return json_.map_of(value);
    const Json& names = schema["propertyNames"];
    const bool lists_names = names.contains("enum") || names.contains("$ref");
    GANGLION_ASSIGN(const Rule key, lists_names ? compile(names, depth + 1) : string(names));
    return json_.list_of('{', grammar_.sequence({key, ':', ' ', value}), 0, std::nullopt, '}');
  }

  // Members come in the schema's order, and none that it does not name.
  Result<Rule> object(const Json& schema, int depth) {
    static const Json kNone = Json::object();
    const auto has = [&](const char* key) {
      return schema.contains(key) && !schema[key].is_null();
    };
    const Json& properties = has("properties") ? schema["properties"] : kNone;
    const Json required = has("required") ? schema["required"] : Json::array();
    if (!properties.is_object() || !required.is_array())
      return invalid("'properties' must be an object, and 'required' a list");
    for (const Json& name : required) {
      if (!is_lenient_ && (!name.is_string() || !properties.contains(name.get<std::string>()))) {
        return failure(Code::kUnsupported, "{} is required but is not in 'properties'",
                       printable(name.dump().substr(0, 40)));
      }
    }
    // A tool whose list of parameters is empty takes none.
    const bool takes_none = is_lenient_ && depth == 0 && !has("additionalProperties");
    if (properties.empty() && !takes_none) return map(schema, depth);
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

  Result<Rule> any_of(const Json& schema, const char* key, int depth) {
    GANGLION_TRY(allow_only(schema, {key}));
    if (!schema[key].is_array()) return invalid("'{}' must be a list", key);
    std::vector<Grammar::Sequence> choices;
    for (const Json& option : schema[key]) {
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
  Grammar& grammar_;
  JsonSyntax& json_;
  bool is_lenient_;
  std::map<const Json*, Rule> references_;
};

// One call, from just after its {"name":
Result<Rule> rest_of_call(const Tool& tool, const CallSyntax& syntax, JsonSyntax& json) {
  GANGLION_ASSIGN(const Json schema,
                  parse_schema(tool.parameters.empty() ? "{}" : tool.parameters));
  GANGLION_ASSIGN(const Rule arguments, Compiler(schema, json, true).arguments());
  const std::string head =
      fmt::format(R"( {}, "{}": )", json_string(tool.name), syntax.arguments_key);
  return json.grammar.sequence({json.grammar.text(head), arguments, '}'});
}

}  // namespace

Result<Grammar> grammar_of_schema(std::string_view schema) {
  GANGLION_ASSIGN(const Json document, parse_schema(schema));
  Grammar grammar;
  JsonSyntax json(grammar);
  GANGLION_ASSIGN(const Rule root, Compiler(document, json, false).any_value());
  GANGLION_TRY(grammar.finish(root));
  return grammar;
}

Result<Grammar> grammar_of_calls(std::span<const Tool> tools, const CallSyntax& syntax,
                                 bool allows_several) {
  const std::string start = R"({"name":)";
  Grammar grammar;
  JsonSyntax json(grammar);
  std::vector<Grammar::Sequence> choices;
  for (const Tool& tool : tools) {
    const auto rule = rest_of_call(tool, syntax, json);
    GANGLION_TRY(rule.status().within("the tool " + printable(tool.name.substr(0, 64))));
    choices.push_back({*rule});
  }
  const Rule call = grammar.choice(std::move(choices));
  const Rule another = grammar.sequence({grammar.text(std::string(syntax.between) + start), call});
  const bool repeats = allows_several && !syntax.between.empty();
  const std::string opening = (std::string(syntax.open) + start).substr(syntax.trigger.size());
  GANGLION_TRY(grammar.finish(grammar.sequence(
      {grammar.text(opening), call, grammar.repeat(another, 0, repeats ? kMaxCalls - 1 : 0),
       grammar.text(syntax.close)})));
  return grammar;
}

}  // namespace ganglion::llm
