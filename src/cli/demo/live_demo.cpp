#include "cli/demo/live_demo.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/process.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/demo/demo_network.h"
#include "cli/demo/sandbox.h"
#include "nic/port/queue.h"

namespace ganglion::cli {
namespace {

using Flood = DemoNetwork::Flood;

constexpr double kFloodRate = 10'000;
constexpr double kVisitRate = 40;
constexpr double kLongestWait = 20;
constexpr const char* kEventsPath = "/run/events";
constexpr const char* kNotesPath = "/run/notes.txt";
constexpr const char* kConfigPath = "/run/ganglion.yaml";

std::vector<std::string> agent_command(const JudgeOptions& judge) {
  std::vector<std::string> words{"/proc/self/exe",
                                 "run",
                                 "--interface=eth0",
                                 "--mode=enforce",
                                 "--backend=nftables",
                                 "--job=defence",
                                 "--state=/run/state",
                                 "--no-api",
                                 "--json",
                                 "--notes",
                                 kNotesPath,
                                 "--config",
                                 kConfigPath};
  words.push_back(fmt::format("--protect={}", DemoNetwork::kServer));
  if (judge.no_model) words.emplace_back("--no-model");
  if (judge.stock) words.emplace_back("--stock");
  if (!judge.model.empty()) words.push_back("--model=" + judge.model);
  if (!judge.recipe.empty()) words.push_back("--recipe=" + judge.recipe);
  if (judge.threads != 0) words.push_back(fmt::format("--threads={}", judge.threads));
  return words;
}

class Show {
 public:
  explicit Show(DemoNetwork& network) : network_(network) {}

  Status run(const JudgeOptions& judge) {
    GANGLION_TRY(start_agent(judge));
    GANGLION_TRY(play_until(Flood::kNone, judge.no_model ? "ready" : "model_ready"));
    announce(fmt::format("The agent guards a web server, {}, which {} new clients a second visit",
                         DemoNetwork::kServer, kVisitRate));
    GANGLION_TRY(measure(Flood::kNone, 1.5));

    announce(
        fmt::format("Reflected NTP answers flood it, at {}", with_si_prefix(kFloodRate, "pps")));
    GANGLION_TRY(play_until(Flood::kNtp, "decided"));
    GANGLION_TRY(measure(Flood::kNtp, 2));

    announce("The attacker changes to spoofed SYNs that look just like the real clients'");
    GANGLION_TRY(play_until(Flood::kSyn, "decided"));
    GANGLION_TRY(measure(Flood::kSyn, 2));

    announce("The attack ends");
    GANGLION_TRY(play(Flood::kNone, kLongestWait, [&] { return open_events_.empty(); }));

    const std::string note =
        fmt::format("{} polls thousands of devices, so bursts of SNMP answers are normal.",
                    DemoNetwork::kServer);
    announce(fmt::format("The operator adds a note: \"{}\" Such a burst follows", note));
    std::ofstream(kNotesPath) << note << '\n';
    GANGLION_TRY(play_until(Flood::kNone, "reloaded"));
    GANGLION_TRY(play_until(Flood::kSnmp, "decided"));
    GANGLION_TRY(measure(Flood::kSnmp, 1));

    kill(agent_, SIGTERM);
    waitpid(agent_, nullptr, 0);
    fmt::print("\nThe lab is gone, and nothing outside it was changed.\n");
    return {};
  }

 private:
  Status start_agent(const JudgeOptions& judge) {
    std::ofstream(kNotesPath) << "# None yet.\n";
    std::ofstream(kConfigPath) << "defence: {quiet_period: 2s}\n";
    const Descriptor output(creat(kEventsPath, 0600));
    if (!output.valid()) return errno_failure("cannot make a file for the agent's events");
    events_.open(kEventsPath);
    GANGLION_ASSIGN(agent_, spawn(agent_command(judge), output.get(), STDERR_FILENO));
    return {};
  }

  void announce(const std::string& scene) {
    fmt::print("\n== {}\n", scene);
    scene_began_ = static_cast<double>(nic::unix_time_ns()) / nic::kSecond;
    happened_.clear();
  }

  Status play(Flood flood, double seconds, const std::function<bool()>& is_done) {
    const Stopwatch stopwatch;
    for (double sent = 0; stopwatch.seconds() < seconds && !is_done(); usleep(2000)) {
      const double due = std::floor(stopwatch.seconds() * kFloodRate);
      // After a stall it does not catch up, which would overflow the sockets that count.
      network_.send(flood, static_cast<int>(std::min(due - std::exchange(sent, due), 64.0)));
      if (scene_began_ > 0 && clock_.seconds() >= next_visit_) {
        next_visit_ = clock_.seconds() + 1 / kVisitRate;
        GANGLION_TRY(network_.begin_visit());
      }
      network_.tend();
      read_events();
      if (std::fflush(stdout) != 0) return errno_failure("cannot write the output");
      if (waitpid(agent_, nullptr, WNOHANG) != 0)
        return failure(Code::kSystem, "the agent stopped");
      if (happened_.contains("model_failed"))
        return failure(Code::kSystem, "the agent could not load its model");
    }
    return {};
  }

  Status play_until(Flood flood, const std::string& event) {
    happened_.erase(event);
    GANGLION_TRY(play(flood, kLongestWait, [&] { return happened_.contains(event); }));
    if (happened_.contains(event)) return {};
    return failure(Code::kSystem, "no '{}' came from the agent in {} s", event, kLongestWait);
  }

  Status measure(Flood flood, double seconds) {
    constexpr double kToInstall = 0.3;
    GANGLION_TRY(play(flood, kToInstall, [] { return false; }));
    const DemoNetwork::Counts before = network_.counts();
    GANGLION_TRY(play(flood, seconds, [] { return false; }));
    const DemoNetwork::Counts& after = network_.counts();
    fmt::print("   measured  {} of {} visits were served",
               after.visits_served - before.visits_served, after.visits - before.visits);
    if (flood != Flood::kNone) {
      fmt::print("; {} of {} such packets reached the server",
                 with_commas(after.flood_arrived - before.flood_arrived),
                 with_commas(after.flood_sent - before.flood_sent));
    }
    fmt::print("\n");
    return {};
  }

  void read_events() {
    events_.clear();
    for (char c = 0; events_.get(c);) {
      if (c != '\n') {
        line_ += c;
        continue;
      }
      const auto event = nlohmann::json::parse(std::exchange(line_, {}), nullptr, false);
      if (event.is_object()) show(event);
    }
  }

  void show(const nlohmann::json& event) {
    const auto text = [&](const char* key) { return event.value(key, std::string()); };
    const std::string name = text("event");
    const auto say = [&](const std::string& words) {
      fmt::print("   +{:.2f} s   {}\n", event.value("unix", 0.0) - scene_began_, printable(words));
    };
    happened_.insert(name);
    if (name == "decided") {
      open_events_.insert(text("key"));
      say(text("decided_by") == "reflex"
              ? fmt::format("reflex: an unmistakable {}", text("kind"))
              : fmt::format("{}, in {:.0f} ms: {}", text("decided_by"),
                            event.value("decision_ms", 0.0), text("explanation")));
    } else if (name == "applied") {
      for (const nlohmann::json& rule : event.at("rules"))
        say(fmt::format("rule: {} {}", rule.value("action", ""), rule.value("filter", "")));
    } else if (name == "kept") {
      say(fmt::format("kept: it stops {}, and the twin expected {}",
                      percent(event.value("relief", 0.0)),
                      percent(event.value("predicted_relief", 0.0))));
    } else if (name == "released" || name == "rolled_back" || name == "refused") {
      say(fmt::format("{} the {} on {}: {}", name, text("remedy"), text("kind"), text("reason")));
    } else if (name == "ended") {
      open_events_.erase(text("key"));
    }
  }

  DemoNetwork& network_;
  pid_t agent_ = 0;
  std::ifstream events_;
  std::string line_;
  std::set<std::string> happened_;  // In this scene.
  std::set<std::string> open_events_;
  double scene_began_ = 0;
  Stopwatch clock_;
  double next_visit_ = 0;
};

}  // namespace

Status live_demo(const JudgeOptions& judge) {
  // The lab has no way out, so the model is fetched first.
  GANGLION_TRY(judge.load_and_warn().status());
  return run_in_sandbox([&]() -> Status {
    // A user's PATH often lacks the folders in which `ip` lies.
    const char* path = std::getenv("PATH");
    setenv("PATH",
           fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : "/usr/bin:/bin").c_str(), 1);
    GANGLION_ASSIGN(const auto network, DemoNetwork::create());
    return Show(*network).run(judge);
  });
}

}  // namespace ganglion::cli
