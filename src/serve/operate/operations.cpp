#include "serve/operate/operations.h"

#include "agent/live/agent.h"
#include "base/text.h"
#include "rules/filter_parser.h"
#include "serve/dashboard/routes.h"

namespace ganglion::serve {
namespace operations {
namespace {

namespace live = agent::live;
namespace memory = agent::memory;
using Json = Result<std::string>;

struct Asked {
  memory::Memory& memory;
  live::Agent* agent;
  const Fields& body;
  const std::string& actor;
};

// A mistyped member must not pass for one that was left out.
Status check_members(const Fields& fields, std::string_view known) {
  for (const std::string& key : fields.keys()) {
    if (key.find(' ') == std::string::npos &&
        fmt::format(" {} ", known).find(' ' + key + ' ') != std::string::npos) {
      continue;
    }
    return invalid("'{}' is not known here; there is: {}", key.substr(0, 80),
                   known.empty() ? "nothing" : known);
  }
  return {};
}

Json status(const Asked& asked) {
  JsonObject json = asked.agent ? asked.agent->status() : JsonObject().add("running", false);
  GANGLION_ASSIGN(const std::string totals, asked.memory.totals_json());
  return json.raw("memory", totals).str();
}

Json list_rules(const Asked& asked) { return asked.agent->loop().rules_json(); }

Result<memory::Page> page_of(const Fields& body) {
  const memory::Page page{body.integer("after", 0),
                          body.integer("limit", 1, memory::Page::kMaxRows).value_or(20)};
  GANGLION_TRY(body.status());
  return page;
}

Json episodes(const Asked& asked) {
  GANGLION_ASSIGN(const memory::Page page, page_of(asked.body));
  GANGLION_ASSIGN(const auto objects, asked.memory.episodes_json(page));
  return JsonObject().raw("episodes", json_list(objects)).str();
}

Json audit(const Asked& asked) {
  GANGLION_ASSIGN(const memory::Page page, page_of(asked.body));
  GANGLION_ASSIGN(const auto objects, asked.memory.audit_json(page));
  return JsonObject().raw("audit", json_list(objects)).str();
}

Json ask(const Asked& asked) {
  const std::string question = asked.body.text("question");
  GANGLION_TRY(asked.body.status());
  if (asked.agent == nullptr) return asked.memory.answer_json(question, nullptr);
  const std::vector<memory::LiveRule> rules = asked.agent->loop().live_rules();
  return asked.memory.answer_json(question, &rules);
}

Json feedback(const Asked& asked) {
  const Fields& body = asked.body;
  const std::string verdict = body.text("verdict");
  const memory::Feedback given{body.integer("episode", 1).value_or(0), verdict == "right",
                               body.text("kind"), body.text("remedy"), body.text("comment")};
  GANGLION_TRY(body.status());
  if (given.episode == 0) return invalid("feedback needs an episode");
  if (verdict != "right" && verdict != "wrong") return invalid("the verdict is 'right' or 'wrong'");
  live::Event event("feedback");
  GANGLION_TRY(asked.memory.add(given, event.time_ns));
  event.episode = given.episode;
  event.json.add("episode", given.episode).add("verdict", verdict).add("actor", asked.actor);
  live::Journal unheard(asked.memory, [](const std::string&, const std::string&) {});
  (asked.agent ? asked.agent->journal() : unheard)
      .tell(std::move(event),
            fmt::format("{} called episode {} {}", asked.actor, given.episode, verdict));
  if (asked.agent != nullptr) asked.agent->loop().heed(given);
  return JsonObject().add("episode", given.episode).add("verdict", verdict).str();
}

Result<rules::Allowlist> allowlist_in(const Fields& body) {
  return live::allowlist_from(body.texts("allow_from"), body.texts("allow_to"));
}

Json add_rules(const Asked& asked) {
  const Fields& body = asked.body;
  std::vector<agent::Step> steps;
  for (const Fields& entry : body.objects("rules")) {
    if (steps.size() == rules::kMaxRules) return invalid("there are too many rules");
    const Result<rules::Rule> rule = rule_from(entry);
    GANGLION_TRY(rule.status().within(fmt::format("rule {}", steps.size() + 1)));
    steps.push_back({*rule, entry.text("interface"), entry.text("backend")});
  }
  GANGLION_ASSIGN(const rules::Allowlist allowed, allowlist_in(body));
  const std::string expires = body.text("expires");
  GANGLION_TRY(body.status());
  Seconds life = rules::kShortestLife;
  if (!steps.empty()) {
    if (expires.empty()) return invalid("every rule needs 'expires', such as 10m");
    GANGLION_ASSIGN(life, parse_duration(expires));
  } else if (allowed == rules::Allowlist()) {
    return invalid("give rules, allow_from or allow_to");
  }
  GANGLION_TRY(asked.agent->loop().add(steps, life, allowed, asked.actor));
  return list_rules(asked);
}

Json removed_json(const std::vector<std::string>& ids) {
  return JsonObject().raw("removed", json_strings(ids)).str();
}

Json remove_rules(const Asked& asked) {
  const std::vector<std::string> ids = asked.body.texts("ids");
  const bool only_own = asked.body.flag("only_own").value_or(false);
  GANGLION_ASSIGN(const rules::Allowlist allowed, allowlist_in(asked.body));
  GANGLION_TRY(asked.body.status());
  if (ids.empty() && allowed == rules::Allowlist())
    return invalid("give ids, allow_from or allow_to");
  if (ids.size() > rules::kMaxRules) return invalid("there are too many ids");
  GANGLION_ASSIGN(const auto removed,
                  asked.agent->loop().remove(ids, allowed, only_own, asked.actor));
  return removed_json(removed);
}

Json approve(const Asked& asked) {
  const Fields& body = asked.body;
  const live::Approval approval{body.text("proposal"), body.text("remedy"),
                                body.flag("reject").value_or(false),
                                body.flag("force").value_or(false)};
  GANGLION_TRY(body.status());
  if (approval.proposal.empty()) return invalid("give a proposal");
  GANGLION_TRY(asked.agent->loop().approve(approval, asked.actor));
  return list_rules(asked);
}

Json pause(const Asked& asked) { return removed_json(asked.agent->loop().pause(asked.actor)); }

Json clear(const Asked& asked) {
  std::vector<std::string> ids = asked.agent->loop().pause(asked.actor);
  GANGLION_TRY(clear_every_back_end(ids));
  return removed_json(ids);
}

Json resume(const Asked& asked) {
  GANGLION_TRY(asked.agent->loop().resume(asked.actor));
  return status(asked);
}

Json reload(const Asked& asked) {
  GANGLION_TRY(asked.agent->reload());
  return status(asked);
}

struct Operation {
  const char* method;
  const char* name;
  Permissions needs;
  bool needs_agent;
  const char* members;
  Json (*run)(const Asked&);
};

constexpr std::array kOperations{
    Operation{"GET", "status", kRead, false, "", status},
    Operation{"GET", "rules", kRead, true, "", list_rules},
    Operation{"POST", "episodes", kRead, false, "after limit", episodes},
    Operation{"POST", "audit", kRead, false, "after limit", audit},
    Operation{"POST", "ask", kRead, false, "question", ask},
    Operation{"POST", "feedback", kAdmin, false, "episode verdict kind remedy comment", feedback},
    Operation{"POST", "reload", kAdmin, true, "", reload},
    Operation{"POST", "rules/add", kAdmin, true, "rules expires allow_from allow_to", add_rules},
    Operation{"POST", "rules/remove", kAdmin, true, "ids only_own allow_from allow_to",
              remove_rules},
    Operation{"POST", "rules/approve", kAdmin, true, "proposal remedy reject force", approve},
    Operation{"POST", "rules/pause", kAdmin, true, "", pause},
    Operation{"POST", "rules/clear", kAdmin, true, "", clear},
    Operation{"POST", "rules/resume", kAdmin, true, "", resume}};

}  // namespace
}  // namespace operations

Status clear_every_back_end(std::vector<std::string>& ids) {
  GANGLION_ASSIGN(const std::vector<rules::Cleared> places, rules::clear_everything());
  Status first;
  for (const rules::Cleared& place : places) {
    ids.insert(ids.end(), place.ids.begin(), place.ids.end());
    if (first.ok()) first = place.status.within(place.back_end + " on " + place.interface);
  }
  return first;
}

Result<rules::Rule> rule_from(const Fields& fields) {
  GANGLION_TRY(operations::check_members(
      fields, "action filter pps bps dscp via dev direction outer interface backend id"));
  const std::string action = fields.has("action") ? fields.text("action") : "drop";
  const std::string filter = fields.text("filter");
  const std::string via = fields.text("via");
  const std::string direction = fields.text("direction");
  rules::Rule rule{.packets_per_second = static_cast<uint32_t>(
                       fields.integer("pps", 0, rules::kMaxPacketsPerSecond).value_or(0)),
                   .bits_per_second = static_cast<uint64_t>(fields.integer("bps", 0).value_or(0)),
                   .next_hop = nic::Address::parse(via),
                   .next_interface = fields.text("dev")};
  if (const auto dscp = fields.integer("dscp", 0, 63)) rule.dscp = static_cast<uint8_t>(*dscp);
  const bool is_outer = fields.flag("outer").value_or(false);
  GANGLION_TRY(fields.status());
  const auto known = rules::action_named(action);
  if (!known) {
    return invalid("the action '{}' is not drop, rate_limit, challenge, prioritize or reroute",
                   action.substr(0, 80));
  }
  rule.action = *known;
  if (!via.empty() && !rule.next_hop) return invalid("'{}' is not an address", via.substr(0, 80));
  if (!direction.empty() && direction != "in" && direction != "out") {
    return invalid("the direction is 'in' or 'out'");
  }
  const bool queues = rule.action == rules::Action::kPrioritize || rule.bits_per_second != 0;
  if (direction == "out" || (direction.empty() && queues)) rule.direction = rules::Direction::kOut;
  GANGLION_ASSIGN(rule.match, rules::parse_filter(filter));
  if (is_outer) rule.match.headers = rules::Headers::kOuter;
  return rule;
}

Result<std::string> operate(const Operated& on, std::string_view name, const Fields& request,
                            const std::string& actor) {
  for (const operations::Operation& operation : operations::kOperations) {
    if (name != operation.name) continue;
    if (operation.needs_agent && on.agent == nullptr) {
      return failure(Code::kNotFound, "no agent is running");
    }
    GANGLION_TRY(operations::check_members(request, operation.members));
    return operation.run({*on.memory, on.agent, request, actor});
  }
  return failure(Code::kNotFound, "the agent does not know '{}'", name.substr(0, 80));
}

std::vector<Route> agent_routes(const Operated& on, Chores& lookups, Chores& changes) {
  std::vector<Route> routes = dashboard::routes_for(on.agent);
  for (const operations::Operation& operation : operations::kOperations) {
    Chores& chores = operation.needs == kAdmin ? changes : lookups;
    const auto handle = [&on, &chores, &operation](const Call& call) {
      const bool is_added =
          chores.add([&on, &operation, exchange = call.exchange, body = call.body] {
            if (exchange->is_abandoned()) return;
            const Stopwatch working;
            const auto answer =
                operate(on, operation.name, body, "the API client at " + exchange->head().peer);
            exchange->post([exchange, answer] {
              answer.ok() ? exchange->respond(200, kJson, *answer)
                          : send_error(*exchange, answer.status());
            });
            // Reading rules back holds the loop, so readers must leave it most of its time.
            if (operation.needs != kAdmin)
              std::this_thread::sleep_for(Seconds(2 * working.seconds()));
          });
      if (!is_added) send_error(*call.exchange, 503, "the agent is busy, please try again");
      return Status();
    };
    routes.push_back({operation.method, fmt::format("/agent/{}", operation.name), operation.needs,
                      *operation.members != 0 ? Route::Body::kParsed : Route::Body::kNone, handle});
  }
  return routes;
}

}  // namespace ganglion::serve
