#include <net/if.h>

#include "agent/live/settings.h"
#include "agent/memory/episode.h"
#include "base/text.h"
#include "cli/operate/agent_client.h"
#include "cli/operate/rule_options.h"
#include "cli/operate/rule_report.h"
#include "serve/operate/control.h"

// Each verb goes through the agent where one runs, unless --backend and --interface name a data
// plane. Even then an agent hears of a rule of its own that is removed, or it would put it back.
namespace ganglion::cli::rules_command {
namespace {

using serve::Fields;
using Texts = std::vector<std::string>;

struct Options {
  std::string back_end;
  std::string interface;
  AgentClient client;
  RuleOptions rule;
  std::string expires;
  Texts ids;
  Texts allow_from;
  Texts allow_to;
  int64_t max_rules = static_cast<int64_t>(rules::Limits().max_rules);
  int64_t widest_ipv4 = rules::Limits().widest_ipv4;
  int64_t widest_ipv6 = rules::Limits().widest_ipv6;
  std::string proposal;
  std::string remedy;
  bool reject = false;
  bool force = false;

  bool names_plane() const { return !back_end.empty() && !interface.empty(); }
  bool has_allowlist() const { return !allow_from.empty() || !allow_to.empty(); }
  Result<bool> goes_through_agent() const {
    return names_plane() && client.state.empty() ? false : client.is_running();
  }
  JsonObject allowlist_json() const {
    return JsonObject()
        .raw("allow_from", json_strings(allow_from))
        .raw("allow_to", json_strings(allow_to));
  }
  JsonObject head() const {
    return JsonObject().add_if_any("backend", back_end).add_if_any("interface", interface);
  }
};

struct Plane {
  std::string back_end;
  std::string interface;
  rules::Enforcer enforcer;
};

// Those that the options name. What they leave out means all that can be opened.
Result<std::vector<Plane>> planes_of(const Options& o) {
  GANGLION_ASSIGN(Config config,
                  o.client.config.empty() ? Config() : Config::load(o.client.config));
  const rules::Limits limits{static_cast<size_t>(o.max_rules), static_cast<int>(o.widest_ipv4),
                             static_cast<int>(o.widest_ipv6)};
  Texts interfaces{o.interface};
  if (o.interface.empty()) {
    struct if_nameindex* all = if_nameindex();
    if (all == nullptr) return errno_failure("cannot list the interfaces");
    interfaces.clear();
    for (const auto* one = all; one->if_name != nullptr; ++one)
      interfaces.emplace_back(one->if_name);
    if_freenameindex(all);
  }
  std::vector<Plane> planes;
  Status last = invalid("no back end can be used");
  for (const std::string& interface : interfaces) {
    for (const std::string& back_end :
         o.back_end.empty() ? rules::automatic_back_ends(interface) : Texts{o.back_end}) {
      auto opened =
          rules::Enforcer::open(back_end, interface, limits, config.get<rules::Settings>());
      if (!opened.ok()) last = opened.status();
      if (opened.ok()) planes.push_back({back_end, interface, *std::move(opened)});
    }
  }
  if (planes.empty()) return last;
  return planes;
}

Status print_removed(const Options& o, const Texts& ids) {
  return o.client.show(o.head().raw("removed", json_strings(ids)).str(), show_removed);
}

Status list_planes(const Options& o, std::vector<Plane>& planes) {
  Texts entries;
  rules::Allowlist allowed;
  size_t unread = 0;
  for (Plane& plane : planes) {
    const Result<rules::Holdings> holdings = plane.enforcer.list();
    if (!holdings.ok() && ++unread == planes.size()) return holdings.status();
    if (!holdings.ok()) continue;
    for (const rules::HeldRule& held : holdings->rules) {
      entries.push_back(agent::memory::held_json(held)
                            .add("backend", plane.back_end)
                            .add("interface", plane.interface)
                            .str());
    }
    allowed = agent::live::united(allowed, holdings->allowlist);
  }
  using agent::memory::prefix_texts;
  return o.client.show(o.head()
                           .raw("rules", json_list(entries))
                           .raw("allow_from", json_strings(prefix_texts(allowed.sources)))
                           .raw("allow_to", json_strings(prefix_texts(allowed.destinations)))
                           .str(),
                       show_rules);
}

Status list(const Options& o) {
  if (o.back_end.empty() && o.interface.empty()) {
    GANGLION_ASSIGN(const bool has_agent, o.goes_through_agent());
    if (has_agent) return o.client.print("rules", {}, show_rules);
  }
  GANGLION_ASSIGN(std::vector<Plane> planes, planes_of(o));
  return list_planes(o, planes);
}

Status add(const Options& o) {
  GANGLION_ASSIGN(const auto allowlist, agent::live::allowlist_from(o.allow_from, o.allow_to));
  GANGLION_ASSIGN(const std::vector<rules::Rule> wanted, o.rule.read());
  Seconds life = rules::kShortestLife;
  if (o.rule.is_given()) {
    if (o.expires.empty()) return invalid("every rule needs --expires, such as 10m");
    GANGLION_ASSIGN(life, parse_duration(o.expires));
  } else if (!o.has_allowlist()) {
    return invalid("give --filter, --analysis, --allow-from or --allow-to");
  } else if (!o.expires.empty()) {
    return invalid("--expires is for rules; the allowlist lasts until it is removed");
  }
  GANGLION_ASSIGN(const bool has_agent, o.goes_through_agent());
  if (has_agent) {
    if (wanted.empty() && !o.has_allowlist()) return o.client.print("rules", {}, show_rules);
    std::vector<agent::Step> steps;
    steps.reserve(wanted.size());
    for (const rules::Rule& rule : wanted) steps.push_back({rule, o.interface, o.back_end});
    return o.client.print(
        "rules/add",
        o.allowlist_json().raw("rules", agent::memory::steps_json(steps)).add("expires", o.expires),
        show_rules);
  }
  if (o.interface.empty()) return invalid("no agent is running, so give --interface");
  GANGLION_ASSIGN(std::vector<Plane> planes, planes_of(o));
  Status status;
  for (Plane& plane : planes) {
    status = plane.enforcer.install(wanted, life, allowlist).status();
    if (status.ok()) return list_planes(o, planes);
    if (status.code() == Code::kInvalid) break;
  }
  return status;
}

// Returns the ids that the agents say they removed.
Result<Texts> tell_agents(const Options& o, std::string_view operation, const JsonObject& request) {
  GANGLION_ASSIGN(const Texts folders, o.client.folders());
  Texts removed;
  for (const std::string& folder : folders) {
    const auto answer = serve::call_agent(folder, operation, request.str());
    if (!answer.ok())
      fmt::print(stderr, "ganglion: warning: {}\n", printable(answer.status().message()));
    if (!answer.ok() || !answer->has_value()) continue;
    GANGLION_ASSIGN(const Fields fields, Fields::parse(answer->value_or("")));
    for (std::string& id : fields.texts("removed")) removed.push_back(std::move(id));
  }
  return removed;
}

// Whatever is still there once the agents have let go of theirs.
Result<Texts> left_by_agents(const Options& o, rules::Enforcer& enforcer, Texts ids) {
  if (ids.empty()) return ids;
  const JsonObject request = JsonObject().raw("ids", json_strings(ids)).add("only_own", true);
  GANGLION_TRY(tell_agents(o, "rules/remove", request).status());
  GANGLION_ASSIGN(const rules::Holdings held, enforcer.list());
  std::erase_if(ids, [&](const std::string& id) { return held.find(id) == nullptr; });
  return ids;
}

Status remove(const Options& o) {
  GANGLION_ASSIGN(const auto allowlist, agent::live::allowlist_from(o.allow_from, o.allow_to));
  if (o.ids.empty() && !o.has_allowlist()) {
    return invalid("give a rule's id, --allow-from or --allow-to");
  }
  GANGLION_ASSIGN(const bool has_agent, o.goes_through_agent());
  if (has_agent) {
    return o.client.print("rules/remove", o.allowlist_json().raw("ids", json_strings(o.ids)),
                          show_removed);
  }
  GANGLION_ASSIGN(std::vector<Plane> planes, planes_of(o));
  Status status;
  for (Plane& plane : planes) {
    const Result<rules::Holdings> held = plane.enforcer.list();
    Texts ids = o.ids;
    if (held.ok() &&
        std::all_of(ids.begin(), ids.end(), [&](auto& id) { return held->find(id); })) {
      GANGLION_ASSIGN(ids, left_by_agents(o, plane.enforcer, ids));
    }
    status = plane.enforcer.remove(ids, allowlist);
    if (status.ok()) return print_removed(o, o.ids);
  }
  return status;
}

Status clear(const Options& o) {
  Texts ids;
  if (o.back_end.empty() && o.interface.empty()) {
    GANGLION_ASSIGN(ids, tell_agents(o, "rules/pause", {}));
    GANGLION_TRY(serve::clear_every_back_end(ids));
    return print_removed(o, ids);
  }
  GANGLION_ASSIGN(std::vector<Plane> planes, planes_of(o));
  for (Plane& plane : planes) {
    // Rules that cannot be read must still go.
    if (const Result<rules::Holdings> before = plane.enforcer.list(); before.ok()) {
      Texts held;
      for (const rules::HeldRule& rule : before->rules) held.push_back(rule.id);
      ids.insert(ids.end(), held.begin(), held.end());
      (void)left_by_agents(o, plane.enforcer, held);
    }
    GANGLION_TRY(plane.enforcer.clear());
  }
  return print_removed(o, ids);
}

Status approve(const Options& o) {
  const JsonObject request = JsonObject()
                                 .add("proposal", o.proposal)
                                 .add("remedy", o.remedy)
                                 .add("reject", o.reject)
                                 .add("force", o.force);
  return o.client.print("rules/approve", request, show_rules);
}

Status resume(const Options& o) {
  return o.client.print("rules/resume", {}, [](const Fields& status) {
    print_line(fmt::format("The agent is in {} mode.", status.text("mode")));
  });
}

void plane_options(Options& o, std::vector<Option>& list) {
  list.push_back({"--backend", "One of " + joined(rules::back_end_names(), ", "), &o.back_end});
  list.push_back({"--interface", "Where the packets arrive or leave", &o.interface});
}

void add_options(Options& o, std::vector<Option>& list) {
  plane_options(o, list);
  o.rule.declare(list);
  list.insert(
      list.end(),
      {{"--expires", "When the rules end: 1s to 12h. Every rule needs it", &o.expires},
       {"--allow-from", "A prefix whose packets no rule may touch", &o.allow_from},
       {"--allow-to", "A prefix to which packets always get through", &o.allow_to},
       {"--max-rules", "Refuse to hold more rules than this", &o.max_rules, false, 1,
        rules::kMaxRules},
       {"--widest-ipv4", "Refuse an IPv4 prefix shorter than this", &o.widest_ipv4, false, 8, 32},
       {"--widest-ipv6", "Refuse an IPv6 prefix shorter than this", &o.widest_ipv6, false, 16,
        128}});
}

void remove_options(Options& o, std::vector<Option>& list) {
  plane_options(o, list);
  list.insert(list.end(),
              {{"ID", "A rule's id, from 'rules list'", &o.ids},
               {"--allow-from", "A source prefix to take off the allowlist", &o.allow_from},
               {"--allow-to", "A destination prefix to take off the allowlist", &o.allow_to}});
}

void approve_options(Options& o, std::vector<Option>& list) {
  list.insert(list.end(), {{"PROPOSAL", "From 'rules list', such as 7.1", &o.proposal, true},
                           {"--remedy", "Another of the episode's remedies", &o.remedy},
                           {"--reject", "Turn it down, and see the next", &o.reject},
                           {"--force", "Even past the limit on collateral", &o.force}});
}

Command command_for(const std::string& verb, std::string summary, Status (*act)(const Options&),
                    void (*more)(Options&, std::vector<Option>&) = nullptr) {
  const auto options = std::make_shared<Options>();
  Command command{
      "rules " + verb, std::move(summary), {}, [options, act] { return act(*options); }};
  if (more != nullptr) more(*options, command.options);
  options->client.declare(command.options);
  return command;
}

const Registration kRules([] { return Command{"rules", "List, add, remove and approve rules"}; });
const Registration kList([] {
  return command_for("list", "Read the rules in force back, with their counters", list,
                     plane_options);
});
const Registration kAdd([] {
  return command_for("add", "Install rules that expire, or renew them", add, add_options);
});
const Registration kRemove([] {
  return command_for("remove", "Remove rules or allowlist entries", remove, remove_options);
});
const Registration kClear([] {
  return command_for("clear", "Remove all that is Ganglion's, and pause the agent", clear,
                     plane_options);
});
const Registration kApprove([] {
  return command_for("approve", "Apply or reject what the agent proposes", approve,
                     approve_options);
});
const Registration kResume([] {
  return command_for("resume", "Let the agent act again after 'rules clear'", resume);
});

}  // namespace
}  // namespace ganglion::cli::rules_command
