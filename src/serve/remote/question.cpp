#include "serve/remote/question.h"

#include <numeric>
#include <set>

#include "base/json_text.h"
#include "base/text.h"

namespace ganglion::remote {
namespace {

// A prompt only points at its options, so those that arrive are looked up among the program's own.
std::set<std::string_view> every_option() {
  using namespace agent;
  std::vector<Prompt> prompts;
  prompts.reserve(kMatterCount + 2);
  for (size_t matter = 0; matter < kMatterCount; ++matter)
    prompts.push_back(consulting_prompt(static_cast<Matter>(matter), "", ""));
  Evidence evidence;
  evidence.sources = 1;
  evidence.top_sources.resize(1);
  evidence.parts.resize(1);
  Plan plan;
  for (size_t choice = 0; choice < kChoiceCount; ++choice)
    plan.candidates.push_back({static_cast<Choice>(choice)});
  prompts.push_back(diagnosis_prompt(evidence));
  prompts.push_back(choice_prompt(evidence, Diagnosis::kSynFlood, plan));
  std::set<std::string_view> options;
  for (const Prompt& prompt : prompts) options.insert(prompt.options.begin(), prompt.options.end());
  return options;
}

Result<agent::Matter> matter_named(const std::string& text) {
  for (size_t index = 0; index < agent::kMatterCount; ++index) {
    if (const auto matter = static_cast<agent::Matter>(index); name(matter) == text) return matter;
  }
  return invalid("'{}' is no matter that a decision model knows", text.substr(0, 80));
}

}  // namespace

std::string question_json(const agent::Prompt& prompt) {
  return JsonObject()
      .add("matter", name(prompt.matter))
      .add("stem", prompt.stem)
      .add("text", prompt.text)
      .raw("options", json_strings({prompt.options.begin(), prompt.options.end()}))
      .str();
}

Result<agent::Prompt> question_from(const serve::Fields& fields) {
  static const std::set<std::string_view> kOptions = every_option();
  agent::Prompt prompt{fields.text("stem"), fields.text("text")};
  const std::string matter = fields.text("matter");
  const std::vector<std::string> options = fields.texts("options");
  GANGLION_TRY(fields.status());
  GANGLION_ASSIGN(prompt.matter, matter_named(matter));
  if (prompt.text.empty() || prompt.stem.size() + prompt.text.size() > kMaxQuestionBytes)
    return invalid("a question needs a text, and holds at most {} bytes", kMaxQuestionBytes);
  if (options.size() < 2 || options.size() > kOptions.size())
    return invalid("a question has 2 to {} options", kOptions.size());
  for (const std::string& option : options) {
    const auto known = kOptions.find(option);
    if (known == kOptions.end())
      return invalid("'{}' is no option that this version asks about", option.substr(0, 80));
    prompt.options.push_back(*known);
  }
  return prompt;
}

std::string answer_json(const Result<agent::Belief>& belief) {
  if (!belief.ok()) return JsonObject().add("error", belief.status().message()).str();
  std::vector<std::string> numbers;
  numbers.reserve(belief->size());
  for (const double probability : *belief) numbers.push_back(json_number(probability));
  return JsonObject().raw("probabilities", json_list(numbers)).str();
}

Result<agent::Belief> answer_from(std::string_view json, size_t options) {
  if (json.size() > kMaxMessageBytes) return invalid("the answer is too long");
  const Result<serve::Fields> fields = serve::Fields::parse(json);
  if (!fields.ok()) return invalid("the answer is no JSON object");
  if (fields->has("error")) return invalid("{}", printable(fields->text("error").substr(0, 200)));
  const llm::JsonValue* member = fields->find("probabilities");
  const auto* list = member != nullptr ? member->as<llm::jinja::List>() : nullptr;
  if (list == nullptr || (!list->empty() && list->size() != options))
    return invalid("the answer must have {} probabilities", options);
  agent::Belief belief;
  for (const llm::JsonValue& item : *list) {
    double probability = -1;
    if (const auto* whole = item.as<int64_t>()) probability = static_cast<double>(*whole);
    if (const auto* fraction = item.as<double>()) probability = *fraction;
    if (!(probability >= 0 && probability <= 1))
      return invalid("a probability must lie between 0 and 1");
    belief.push_back(probability);
  }
  if (!belief.empty() && std::abs(std::accumulate(belief.begin(), belief.end(), 0.0) - 1) > 1e-3)
    return invalid("the probabilities must add up to 1");
  return belief;
}

}  // namespace ganglion::remote
