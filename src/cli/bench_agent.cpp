#include <map>

#include "agent/analysis.h"
#include "agent/notes/relevance.h"
#include "agent/reason/explain.h"
#include "agent/synthetic/scenario.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/bench/ollama_peer.h"
#include "cli/bench/series.h"
#include "cli/engine_options.h"
#include "cli/judge_options.h"
#include "cli/model_argument.h"
#include "llm/batch/batcher.h"
#include "llm/draft/drafter.h"
#include "llm/grammar/constraint.h"
#include "llm/grammar/json_schema.h"

namespace ganglion::cli::bench_agent_command {
namespace {

constexpr size_t kContext = 2048;
constexpr size_t kRecommendationTokens = 180;
constexpr size_t kReportTokens = 400;
// One word and its quotes. Left alone, Ollama pads the answer with white space.
constexpr size_t kChoiceTokens = 3;

constexpr std::string_view kReportSchema = R"({"type": "object", "properties": {
  "incident_type": {"enum": ["amplification", "udp_flood", "syn_flood", "tcp_flood", "icmp_flood",
                             "http_flood", "scan", "spoofing", "tunnel", "other"]},
  "target_address": {"type": "string", "maxLength": 43},
  "severity": {"enum": ["low", "medium", "high", "critical"]},
  "packets_per_second": {"type": "integer"},
  "recommended_action": {"enum": ["drop", "rate_limit", "challenge", "ask_operator", "nothing"]},
  "operator_note_applies": {"type": "boolean"},
  "summary": {"type": "string", "maxLength": 160}},
  "required": ["incident_type", "target_address", "severity", "packets_per_second",
               "recommended_action", "operator_note_applies", "summary"]})";
constexpr std::string_view kReportInstructions =
    "You are a network security analyst. Report the incident as JSON with the members "
    "incident_type, target_address, severity, packets_per_second, recommended_action, "
    "operator_note_applies and summary. The summary is one sentence.";
constexpr std::string_view kAdviceInstructions =
    "You are a network security analyst. Recommend what to do about the incident, and explain "
    "each step in detail, in at least 300 words.";
constexpr std::string_view kChoiceSchema =
    R"({"enum": ["nothing", "allow", "ask", "limit", "drop"]})";

struct Arguments {
  std::string model;
  std::string ollama;
  int64_t rounds = 7;
  int64_t threads = 0;
  bool json = false;
  llm::SessionOptions engine{.context = kContext};
};

// A generated incident with a note on its target, and the same in words.
struct Case {
  agent::Incident incident;
  std::vector<agent::Note> notes;
  std::string description;
  std::string decision_prompt;
};

// Successive rounds are of different kinds, so none is answered from the cache of another.
Result<Case> make_case(size_t round) {
  for (uint64_t seed = round;; seed += agent::kDiagnosisCount + 1) {
    const auto kind = static_cast<agent::Diagnosis>(seed % agent::kDiagnosisCount);
    agent::Perception perception;
    perception.observe(agent::generate_scenario({kind, seed}).merged().frames());
    std::vector<agent::Incident> incidents = perception.finish();
    if (incidents.empty() || kind == agent::Diagnosis::kBenignSurge) continue;
    const agent::Evidence& evidence = incidents.front().evidence;
    const std::string subject = subjects_of(kind, evidence).front();
    const std::string note = fmt::format("Drill {} runs against {} today, so that {} is expected.",
                                         round, evidence.target.to_string(), subject);
    GANGLION_ASSIGN(auto notes, agent::parse_notes(note));
    const agent::Prompt choice = choice_prompt(evidence, kind, make_plan(incidents.front()));
    const agent::Prompt reading = agent::note_prompt(note, subject);
    std::string description =
        fmt::format("Target: {}\nEvidence:\n- {}\nOperator's note: {}", evidence.target.to_string(),
                    joined(describe_evidence(evidence), "\n- "), note);
    return Case{std::move(incidents.front()), std::move(notes), std::move(description),
                choice.stem + choice.text + "\n" + reading.stem + reading.text};
  }
}

class Contest {
 public:
  Contest(llm::Batcher& batcher, llm::Grammar schema, agent::Judge& judge, const OllamaPeer* ollama,
          size_t threads)
      : batcher_(batcher),
        constraint_(std::move(schema), batcher.model().tokenizer()),
        judge_(judge),
        ollama_(ollama),
        threads_(threads) {}

  // Task by task, so that each engine keeps whatever prefix it can between rounds.
  Status measure(const std::vector<Case>& cases) {
    for (const auto task : {&Contest::decide, &Contest::recommend, &Contest::report}) {
      for (const Case& each : cases) {
        is_timed_ = &each != &cases.front();
        GANGLION_TRY((this->*task)(each));
      }
    }
    return {};
  }

  void print(bool is_json) const {
    std::vector<std::string> lines;
    for (const auto& [key, row] : rows_) {
      const auto& [task, engine] = key;
      const auto ours = rows_.find({task == "report" ? task : "decision", "ganglion"});
      const double ratio = row.milliseconds.median() / ours->second.milliseconds.median();
      lines.push_back(
          is_json
              ? fmt::format(
                    R"({{"task": "{}", "engine": "{}", "milliseconds": {}, "tokens": {}, "ratio": {:.3f}}})",
                    task, engine, row.milliseconds.json(), row.tokens.json(), ratio)
              : fmt::format("{:<16}{:<10}{:<22}{:<16}{:.1f}x", task, engine,
                            row.milliseconds.text(0), row.tokens.text(0), ratio));
    }
    if (is_json)
      return fmt::print("{{\"threads\": {}, \"results\": [{}]}}\n", threads_, joined(lines, ", "));
    fmt::print("{} threads; median (min-max)\n\n{:<26}{:<22}{:<16}of our time\n{}\n", threads_, "",
               "milliseconds", "tokens", joined(lines, "\n"));
  }

 private:
  struct Row {
    Series milliseconds;
    Series tokens;
  };

  void record(const std::string& task, const std::string& engine, double seconds, size_t tokens) {
    if (!is_timed_) return;
    Row& row = rows_[{task, engine}];
    row.milliseconds.add(1000 * seconds);
    row.tokens.add(static_cast<double>(tokens));
  }

  Status ask_ollama(const std::string& task, const std::string& prompt, size_t tokens,
                    std::string_view schema) {
    if (ollama_ == nullptr) return {};
    GANGLION_ASSIGN(const auto reply,
                    ollama_->complete({prompt, tokens, threads_, kContext, schema}));
    record(task, "ollama", reply.seconds, reply.speed.decode_tokens);
    return {};
  }

  Result<std::string> chat(std::string_view instructions, const Case& each) const {
    GANGLION_ASSIGN(const llm::ChatTemplate form, batcher_.model().chat_template());
    return form.render(std::vector<llm::Message>{{"system", std::string(instructions)},
                                                 {"user", each.description}});
  }

  Status decide(const Case& each) {
    const Stopwatch watch;
    GANGLION_ASSIGN(const auto findings, agent::analyse({&each.incident, 1}, each.notes, &judge_));
    record("decision", "ganglion", watch.seconds(), findings.front().decision.tokens);
    return ask_ollama("decision", each.decision_prompt, kChoiceTokens, kChoiceSchema);
  }

  Status recommend(const Case& each) {
    GANGLION_ASSIGN(const std::string prompt, chat(kAdviceInstructions, each));
    return ask_ollama("recommendation", prompt, kRecommendationTokens, {});
  }

  Status report(const Case& each) {
    GANGLION_ASSIGN(const std::string prompt, chat(kReportInstructions, each));
    const Stopwatch watch;
    GANGLION_ASSIGN(
        const llm::Generation reply,
        llm::generate(
            batcher_, batcher_.model().tokenizer().encode_prompt(prompt),
            {.max_tokens = kReportTokens, .constraint = &constraint_, .drafter = &drafter_}, {}));
    record("report", "ganglion", watch.seconds(), reply.tokens);
    return ask_ollama("report", prompt, kReportTokens, kReportSchema);
  }

  llm::Batcher& batcher_;
  llm::Constraint constraint_;
  llm::Drafter drafter_;
  agent::Judge& judge_;
  const OllamaPeer* ollama_;
  size_t threads_;
  bool is_timed_ = false;
  std::map<std::pair<std::string, std::string>, Row> rows_;
};

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const std::string path, resolve_model(arguments.model));
  GANGLION_ASSIGN(const auto model, llm::Model::load(path));
  GANGLION_ASSIGN(const auto judge, JudgeOptions{.threads = arguments.threads}.load_and_warn());
  llm::ThreadPool pool(arguments.threads);
  GANGLION_ASSIGN(const auto batcher, llm::Batcher::create(model, pool, arguments.engine));
  GANGLION_ASSIGN(llm::Grammar schema, llm::grammar_of_schema(kReportSchema));
  OllamaPeer ollama;
  if (!arguments.ollama.empty()) GANGLION_TRY(ollama.start(arguments.ollama, path));
  std::vector<Case> cases;
  for (int64_t round = 0; round <= arguments.rounds; ++round) {
    GANGLION_ASSIGN(Case made, make_case(round));
    cases.push_back(std::move(made));
  }
  Contest contest(*batcher, std::move(schema), *judge, arguments.ollama.empty() ? nullptr : &ollama,
                  pool.size());
  GANGLION_TRY(contest.measure(cases));
  contest.print(arguments.json);
  return {};
}

const Registration kBenchAgent([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench agent",
      "Time a decision and a JSON report on generated incidents, alone or beside Ollama",
      {{"MODEL", "What writes the report, and what Ollama runs (default: the default model)",
        &arguments->model},
       {"--ollama", "The ollama program to compare with", &arguments->ollama},
       {"--rounds", "Timed incidents, after one that is not", &arguments->rounds, false, 1, 12},
       threads_option(arguments->threads),
       byte_cache_option(arguments->engine),
       shortlist_option(arguments->engine),
       {"--json", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_agent_command
