#include <nlohmann/json.hpp>

#include "llm/generate.h"
#include "llm/grammar/constraint.h"
#include "llm/grammar/json_schema.h"
#include "tiny_model.h"

namespace ganglion::llm {
namespace {

using nlohmann::json;
using test::fails_with;
using test::must;

constexpr const char* kReport = R"({"type": "object", "required": ["kind", "severity", "ports"],
    "properties": {"kind": {"enum": ["flood", "scan"]},
                   "summary": {"type": "string", "maxLength": 12},
                   "severity": {"type": "integer", "minimum": 1, "maximum": 5},
                   "ports": {"type": "array", "items": {"type": "integer", "minimum": 0}, "minItems": 1, "maxItems": 3},
                   "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}})";

void check_report(const json& report) {
  EXPECT_TRUE(report.at("kind") == "flood" || report.at("kind") == "scan");
  EXPECT_TRUE(report.at("severity") >= 1 && report.at("severity") <= 5);
  EXPECT_TRUE(!report.at("ports").empty() && report.at("ports").size() <= 3);
  EXPECT_LE(report.value("summary", "").size(), 4 * 12);
  if (!report.value("next", json()).is_null()) check_report(report["next"]);
}

void expect_matches(const char* schema, std::initializer_list<const char*> good,
                    std::initializer_list<const char*> bad) {
  Automaton automaton(must(grammar_of_schema(schema)));
  const auto accepts = [&](const char* text) {
    return automaton.accepts(automaton.step(Automaton::kStart, text));
  };
  for (const char* text : good) EXPECT_TRUE(accepts(text)) << schema << text;
  for (const char* text : bad) EXPECT_FALSE(accepts(text)) << schema << text;
}

TEST(Schema, AdmitsWhatEachKeywordAllows) {
  expect_matches("{}", {R"({"a": [1, -2.5e3, null], "b": "\u00e9\n"})", "\"\xc3\xa9\"", "[]"},
                 {"", "01", "[1,2]", "{a: 1}", "\"\xc3\"", "\"\n\"", R"("\ud800")", "1 "});
  expect_matches(R"({"type": ["string", "null"], "minLength": 1, "maxLength": 2})",
                 {"null", "\"a\"", "\"\xc3\xa9\xc3\xa9\""}, {"\"\"", "\"abc\"", "1"});
  expect_matches(R"({"type": "number", "minimum": -1, "maximum": 1})", {"-1", "-0.5", "0.25", "1"},
                 {"-1.5", "1.1", "2"});
  expect_matches(R"({"type": "string", "enum": ["a", 1]})", {"\"a\""}, {"1"});
  expect_matches(R"({"properties": {"a": {"const": 1}, "b": true, "c": false}})",
                 {"{}", R"({"a": 1})", R"({"b": 2})", R"({"a": 1, "b": 2})"},
                 {R"({, "b": 2})", R"({"a": 2})", R"({"c": 1})", R"({"z": 1})"});
  expect_matches(R"({"type": "object", "additionalProperties": false})", {"{}"}, {R"({"a": 1})"});
  expect_matches(R"({"anyOf": [{"$ref": "#"}, {"type": "array", "maxItems": 0}]})", {"[]"},
                 {"[1]"});
}

TEST(Schema, AdmitsWhatPydanticWrites) {
  expect_matches(
      R"({"type": "array", "prefixItems": [{"type": "integer"}, {"const": "a"}], "minItems": 2, "maxItems": 2})",
      {R"([1, "a"])"}, {"[1]", R"([1, "a", 2])"});
  expect_matches(
      R"({"type": "object", "propertyNames": {"enum": ["a"]}, "additionalProperties": {"type": "null"}})",
      {R"({"a": null})"}, {R"({"b": null})"});
  expect_matches(
      R"({"oneOf": [{"allOf": [{"const": 1}]}, {"const": 2, "nullable": true}], "discriminator": {}})",
      {"1", "2", "null"}, {"3"});
  expect_matches(R"({"type": "string", "pattern": "^(?:[a-c-]|\\d{2,3})+\\.[^x]\"?$|é"})",
                 {R"("a-12.y")", R"("123.\\\"")", R"("é")"}, {R"("a1.y")", R"("a.x")", R"(".y")"});
  expect_matches(R"({"type": "string", "format": "date-time"})",
                 {R"("2024-02-29T23:59:00.5+01:00")", R"("2000-02-29T00:00:00Z")"},
                 {R"("1900-02-29T00:00:00Z")", R"("2024-04-31T00:00:00Z")", R"("2024-01-01")"});
}

TEST(Schema, ARangeAdmitsExactlyItsNumbers) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const bool is_whole = round % 2 == 0;
    const auto any = [&] {
      return (static_cast<int>(random.below(2400)) - 1200) / (is_whole ? 1.0 : 100.0);
    };
    const double low = any();
    const double high = low + 3 + std::abs(any());
    Automaton automaton(must(grammar_of_schema(json{
        {"type", is_whole ? "integer" : "number"},
        {"exclusiveMinimum", low},
        {"maximum", high}}.dump())));
    for (int trial = 0; trial < 200; ++trial) {
      const std::string text = fmt::format("{:.{}f}",
                                           trial == 0   ? low
                                           : trial == 1 ? high
                                                        : any(),
                                           is_whole ? 0 : 2);
      EXPECT_EQ(automaton.accepts(automaton.step(Automaton::kStart, text)),
                std::stod(text) > low && std::stod(text) <= high)
          << text << " in " << low << " to " << high;
    }
  }
}

TEST(Schema, ToolCallsFollowEachFamilysSyntax) {
  const std::vector<Tool> tools{
      {"f", "", R"({"properties": {"a": {"type": "int", "not": {}}}, "required": ["a"]})"}, {"g"}};
  for (
      const auto& [source, text] : std::vector<std::pair<std::string, std::string>>{
          {"if tools <tool_call>",
           "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n</tool_call>"},
          {".Tools [TOOL_CALLS]",
           R"([TOOL_CALLS][{"name": "f", "arguments": {"a": 1}}, {"name": "g", "arguments": {}}])"},
          {R"(in tools "parameters": )", R"({"name": "f", "parameters": {"a": 1}})"}}) {
    const CallSyntax syntax = *CallSyntax::of_template(source);
    Automaton automaton(must(grammar_of_calls(tools, syntax, true)));
    std::string rest = text.substr(syntax.trigger.size());
    EXPECT_TRUE(automaton.accepts(automaton.step(Automaton::kStart, rest))) << text;
    EXPECT_EQ(syntax.read(text).at(0).arguments, R"({"a":1})");
    rest[rest.find('f')] = 'h';
    EXPECT_EQ(automaton.step(Automaton::kStart, rest), Automaton::kDead);
  }
}

TEST(Schema, NamesWhatItCannotEnforce) {
  const auto refuses = [](const std::string& schema, const char* cause) {
    EXPECT_TRUE(fails_with(grammar_of_schema(schema).status(), cause));
  };
  refuses("{", "not JSON");
  refuses(R"({"properties": {"ip": {"type": "string", "pattern": "(?=a)b"}}})",
          "ip: the keyword 'pattern'");
  refuses(R"({"type": "integer", "multipleOf": 5})", "the keyword 'multipleOf'");
  refuses(R"({"type": "integer", "minimum": 5, "exclusiveMaximum": 5})", "no value");
  refuses(R"({"type": "text"})", "not a type");
  refuses(R"({"$ref": "other.json"})", "not in this schema");
  refuses(R"({"$ref": "#"})", "no value");
  refuses(R"({"type": "array", "minItems": 3, "maxItems": 2})", "no value");
  refuses(R"({"type": "array", "maxItems": 1e9})", "maxItems");
  refuses(std::string(5000, '[') + std::string(5000, ']'), "too deeply");
}

TEST(Schema, AnyWalkClosesIntoJsonThatSatisfiesIt) {
  Random random(1);
  for (const char* schema : {"{}", kReport}) {
    Automaton automaton(must(grammar_of_schema(schema)));
    for (int round = 0; round < 200; ++round) {
      std::string text;
      Automaton::State state = Automaton::kStart;
      for (uint32_t tries = random.below(8000); tries > 0; --tries) {
        const auto byte = static_cast<uint8_t>(random.next());
        if (automaton.step(state, byte) == Automaton::kDead) continue;
        state = automaton.step(state, byte);
        text += static_cast<char>(byte);
      }
      const json value = json::parse(text + automaton.completion(state));
      if (schema == kReport) check_report(value);
    }
  }
}

TEST(Schema, NestingIsBoundedAndCounted) {
  Automaton automaton(must(grammar_of_schema("{}")));
  EXPECT_NE(automaton.step(Automaton::kStart, std::string(100, '[')), Automaton::kDead);
  EXPECT_EQ(automaton.refused(), 0);
  EXPECT_EQ(automaton.step(Automaton::kStart, std::string(1000, '[')), Automaton::kDead);
  EXPECT_GT(automaton.refused(), 0);
}

TEST(Schema, ARandomModelWritesAValidValueInAnyBudgetThatHoldsOne) {
  const auto model = must(tiny_model().load());
  ThreadPool pool(1);
  const auto batcher = must(Batcher::create(model, pool, {}));
  Constraint constraint(must(grammar_of_schema(kReport)), model->tokenizer());
  std::string reply;
  const auto run = [&](size_t budget) {
    reply.clear();
    return generate(*batcher, random_tokens(3, budget), {budget, {2, 0, 1, budget}, &constraint},
                    [&](std::string_view text) { return !(reply += text).empty(); });
  };
  EXPECT_TRUE(fails_with(run(20).status(), "shortest value"));
  const size_t bytes_before = constraint.memory_bytes();
  for (size_t budget = 46; budget < 120; budget += 3) {
    const Generation result = must(run(budget));
    check_report(json::parse(reply));
    EXPECT_LE(result.tokens, budget);
    EXPECT_LT(result.decode_steps + 5, result.tokens);
  }
  EXPECT_GT(constraint.mask_hits(), constraint.mask_misses());
  // Each mask belongs to a state, which has a step for each of 256 bytes.
  EXPECT_GT(constraint.memory_bytes(), bytes_before + 256 * constraint.mask_misses());
}

}  // namespace
}  // namespace ganglion::llm
