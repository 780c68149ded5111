#include "serve/fleet/report.h"

#include "base/text.h"
#include "serve/fleet/bus.h"
#include "serve/operate/operations.h"

namespace ganglion::fleet {
namespace {

constexpr std::array<std::string_view, 3> kTypeNames{"incident", "verified", "withdrawn"};
constexpr int64_t kReportVersion = 1;
constexpr size_t kMaxFieldBytes = 200;

std::string field_text(std::string_view text) { return printable(text.substr(0, kMaxFieldBytes)); }

std::vector<rules::Rule> rules_in(const serve::Fields& fields) {
  std::vector<rules::Rule> found;
  for (const serve::Fields& entry : fields.objects("rules")) {
    const Result<rules::Rule> rule = serve::rule_from(entry);
    if (!rule.ok() || rule->action > rules::Action::kChallenge || found.size() == Report::kMaxRules)
      return {};
    found.push_back(*rule);
  }
  return found;
}

void take_attempt(Report& report, const agent::memory::Attempt& attempt) {
  report.since_ns = attempt.started_ns;
  report.remedy = attempt.remedy.name;
  report.relief = attempt.relief;
  if (report.type != Report::Type::kVerified || report.job != "defence") return;
  for (const agent::Step& step : attempt.remedy.steps) {
    if (report.rules.size() == Report::kMaxRules) break;
    // VLANs and tunnels are this site's own.
    report.rules.emplace_back(step.rule).match.framing = {};
    if (report.json().size() > kMaxReportBytes) report.rules.pop_back();
  }
}

}  // namespace

std::string_view name(Report::Type type) { return kTypeNames.at(static_cast<size_t>(type)); }

std::string Report::id() const {
  return fmt::format("{}.{}.{}.{}", origin, episode, name(type), since_ns);
}

std::string Report::json() const {
  std::vector<std::string> entries;
  entries.reserve(rules.size());
  for (const rules::Rule& rule : rules) entries.push_back(agent::memory::rule_json(rule).str());
  return JsonObject()
      .add("version", kReportVersion)
      .add("type", name(type))
      .add("origin", origin)
      .add("episode", episode)
      .add("since_ns", since_ns)
      .add("job", job)
      .add("kind", kind)
      .add("target", target)
      .add("remedy", remedy)
      .raw("relief", agent::memory::number_or_null(relief))
      .raw("rules", json_list(entries))
      .str();
}

Result<Report> Report::parse(std::string_view json) {
  if (json.size() > kMaxReportBytes) return invalid("it is over {} bytes", kMaxReportBytes);
  GANGLION_ASSIGN(const serve::Fields fields, serve::Fields::parse(json));
  if (fields.integer("version") != kReportVersion) return invalid("it is of another version");
  const auto type = std::find(kTypeNames.begin(), kTypeNames.end(), fields.text("type"));
  if (type == kTypeNames.end()) return invalid("it is of no known type");
  Report report{.type = static_cast<Type>(type - kTypeNames.begin()),
                .origin = fields.text("origin"),
                .episode = fields.integer("episode", 1).value_or(0),
                .since_ns = fields.integer("since_ns", 0).value_or(0),
                .job = field_text(fields.text("job")),
                .kind = field_text(fields.text("kind")),
                .target = field_text(fields.text("target")),
                .remedy = field_text(fields.text("remedy")),
                .relief = fields.number("relief")};
  GANGLION_TRY(fields.status());
  if (!remote::is_fleet_name(report.origin) || report.episode == 0)
    return invalid("it needs an origin and an episode");
  report.rules = rules_in(fields);
  return report;
}

std::optional<Report> Report::of(const agent::live::Event& event, const std::string& origin) {
  Report report{.origin = origin, .episode = event.episode};
  if (event.name == "feedback") {
    const Result<serve::Fields> fields = serve::Fields::parse(event.json.str());
    if (!fields.ok() || fields->text("verdict") != "wrong") return std::nullopt;
    report.type = Type::kWithdrawn;
    report.since_ns = event.time_ns;
    return report;
  }
  if (event.record == nullptr) return std::nullopt;
  const agent::memory::Episode& episode = *event.record;
  report.since_ns = episode.started_ns;
  report.job = episode.job;
  report.kind = field_text(episode.concern.kind);
  report.target = field_text(episode.concern.target);
  if (event.name == "decided") return report;
  if ((event.name != "kept" && event.name != "rolled_back") || episode.attempts.empty())
    return std::nullopt;
  report.type = event.name == "kept" ? Type::kVerified : Type::kWithdrawn;
  // A proposal that the operator turned down may have come after the attempt in force.
  const auto tried = std::find_if(episode.attempts.rbegin(), episode.attempts.rend(),
                                  [](const auto& attempt) { return attempt.helped.has_value(); });
  take_attempt(report, tried != episode.attempts.rend() ? *tried : episode.attempts.back());
  return report;
}

}  // namespace ganglion::fleet
