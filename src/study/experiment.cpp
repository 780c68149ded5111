#include "study/experiment.h"

#include <algorithm>
#include <set>

#include "base/memory.h"
#include "base/random.h"
#include "study/cpu_meter.h"
#include "study/packet_probe.h"
#include "study/quality.h"
#include "study/sensors.h"

namespace ganglion::study {
namespace {

constexpr size_t kRoomForPrompt = 256;
constexpr size_t kWarmUpTokens = 8;
// For the threads of the last server to stop spinning.
constexpr auto kSettlingTime = std::chrono::milliseconds(50);
constexpr auto kIdleTraffic = std::chrono::milliseconds(500);

// A target while it has one model.
struct Entrant {
  const Target* target;
  Cell* cell;
  std::unique_ptr<Server> server;
  bool is_loaded = false;
  bool is_fresh = false;
  std::set<std::string_view> answered;  // Scenarios, since it was loaded.

  bool is_out() const { return !cell->skipped.empty() || !cell->failed.empty(); }
};

// All the rounds of one model.
class ModelRun {
 public:
  ModelRun(const Experiment& experiment, const Subject& subject, const Sensors& sensors,
           Journal& journal, std::span<Cell> cells)
      : plan_(experiment), subject_(subject), sensors_(sensors), journal_(journal) {
    for (size_t i = 0; i < cells.size(); ++i) entrants_.push_back({&plan_.targets[i], &cells[i]});
  }

  Status run(const WeightsSource& source) {
    std::vector<Round> rounds;
    rounds.reserve(plan_.repetitions + plan_.loss_repetitions);
    for (size_t i = 0; i < plan_.repetitions; ++i) rounds.push_back({false, i});
    for (size_t i = 0; i < plan_.loss_repetitions; ++i) rounds.push_back({true, i});
    const auto is_due = [this](Round round) { return !is_done(round); };
    if (std::ranges::none_of(rounds, is_due) || must_stop()) return {};
    GANGLION_TRY(open(source));
    Status status;
    for (const Round round : rounds) {
      if (!status.ok() || must_stop()) break;
      if (is_due(round)) status = play(round);
    }
    for (Entrant& entrant : entrants_) {
      if (entrant.target->is_remote && !entrant.is_out()) entrant.server->forget();
    }
    return status;
  }

 private:
  bool must_stop() const { return plan_.is_cancelled() || plan_.is_out_of_time(); }

  // Only by all targets in one sitting, or their times could not be compared.
  bool is_done(Round round) const {
    std::set<size_t> sittings;
    for (const Entrant& entrant : entrants_) {
      if (entrant.is_out()) continue;
      const Trial* trial = journal_.records().find(subject_.name, entrant.target->name, round);
      if (trial == nullptr) return false;
      sittings.insert(trial->sitting);
    }
    return sittings.size() <= 1;
  }

  void put_out(Entrant& entrant, const Status& why, bool is_skip) {
    entrant.server.reset();
    (is_skip ? entrant.cell->skipped : entrant.cell->failed) = why.message();
    if (plan_.is_cancelled()) {
      entrant.cell->skipped = entrant.cell->failed = "";
    } else {
      plan_.report(fmt::format("{} on {} {}: {}", subject_.name, entrant.target->name,
                               is_skip ? "is skipped" : "failed", why.message()));
    }
  }

  Status open(const WeightsSource& source) {
    const auto locals =
        static_cast<size_t>(std::ranges::count(plan_.targets, false, &Target::is_remote));
    const uint64_t memory = plan_.memory > 0 ? plan_.memory : available_memory();
    const auto found = locals > 0 ? source.find(subject_, plan_.context(), memory) : Weights();
    if (locals > 0 && found.ok()) {
      weights_ = *found;
      GANGLION_TRY(journal_.hold("weights of " + subject_.name, weights_.description));
      loads_in_turn_ = locals * weights_.bytes_needed > memory;
    }
    for (Entrant& entrant : entrants_) {
      if (!entrant.target->is_remote && !found.ok()) {
        put_out(entrant, found.status(), true);
      } else if (auto server = entrant.target->open(subject_, weights_); server.ok()) {
        entrant.server = *std::move(server);
      } else {
        put_out(entrant, server.status(), server.status().code() == Code::kNotFound);
      }
    }
    if (plan_.is_cancelled()) entrants_.clear();
    return {};
  }

  Result<Reply> ask(const Entrant& entrant, const std::string& message, size_t tokens,
                    size_t seed) const {
    const bool is_raw = !entrant.target->is_remote;
    return entrant.server->client().ask(
        {is_raw ? weights_.before + message + weights_.after : message, is_raw, tokens,
         plan_.context(), plan_.temperature, seed});
  }

  Result<Reply> ask(const Entrant& entrant, Round round) const {
    return ask(entrant, prompt_of(round.repetition), plan_.tokens, round.repetition + 1);
  }

  // Loads the model anew if the server has met the scenario, and warms it.
  Status prepare(Entrant& entrant, const Scenario& scenario) {
    if (!entrant.is_loaded || entrant.answered.contains(scenario.name)) {
      entrant.is_fresh = entrant.server->forget();
      entrant.answered.clear();
      GANGLION_TRY(entrant.server->start());
      GANGLION_TRY(ask(entrant, std::string(kWarmUpPrompt), kWarmUpTokens, 1).status());
      entrant.is_loaded = true;
    }
    entrant.answered.insert(scenario.name);
    std::this_thread::sleep_for(kSettlingTime);
    return {};
  }

  Result<Reply> measure_cost(const Entrant& entrant, Round round) const {
    const Client& client = entrant.server->client();
    const Figures before = entrant.target->is_remote ? client.usage() : Figures();
    SensorMeter sensors(sensors_);
    const CpuMeter cpu(entrant.server->process());
    GANGLION_ASSIGN(Reply reply, ask(entrant, round));
    Figures& figures = reply.figures;
    cpu.stop(figures);
    sensors.stop(figures);
    if (before.contains(figure::kRemoteCpu)) figures.merge(client.usage());
    if (figures.contains(figure::kRemoteCpu)) {
      const double used = figures[figure::kRemoteCpu] -= before.at(figure::kRemoteCpu);
      figures[figure::kRemoteCpuPercent] = 100 * used / figures[figure::kSeconds];
    }
    const Quality quality = judge(scenario_of(round.repetition), reply.text);
    figures[figure::kQuality] = quality.score;
    figures[figure::kChance] = quality.by_chance;
    figures[figure::kInvented] = static_cast<double>(quality.invented_addresses);
    figures[figure::kRepeated] = quality.repeated_share;
    return reply;
  }

  Result<Reply> measure_loss(const Entrant& entrant, Round round) const {
    const size_t rate = plan_.packets_per_second;
    const auto rest = [] { std::this_thread::sleep_for(kIdleTraffic); };
    GANGLION_ASSIGN(const Delivery idle, with_traffic(rate, rest));
    Result<Reply> reply = Reply();
    GANGLION_ASSIGN(const Delivery busy, with_traffic(rate, [&] { reply = ask(entrant, round); }));
    GANGLION_TRY(reply.status());
    return Reply{reply->text,
                 {{figure::kTrafficSeconds, reply->figures[figure::kSeconds]},
                  {figure::kPacketRate, static_cast<double>(busy.sent) / busy.seconds},
                  {figure::kLoss, busy.loss_percent()},
                  {figure::kDelay, busy.longest_delay * 1e3},
                  {figure::kIdleLoss, idle.loss_percent()},
                  {figure::kIdleDelay, idle.longest_delay * 1e3}}};
  }

  Status hold_identity(const Entrant& entrant) {
    const Client& client = entrant.server->client();
    const std::string& name = entrant.target->name;
    if (!entrant.target->is_remote) return journal_.hold("target " + name, client.software);
    GANGLION_TRY(journal_.hold("target " + name, client.software + " at " + client.url));
    return journal_.hold(fmt::format("name of {} on {}", subject_.name, name), client.model);
  }

  Status take_turn(Entrant& entrant, Round round, std::vector<Trial>& trials) {
    Result<Reply> reply = Reply();
    if (const Status ready = prepare(entrant, scenario_of(round.repetition)); ready.ok()) {
      GANGLION_TRY(hold_identity(entrant));
      reply = round.has_traffic ? measure_loss(entrant, round) : measure_cost(entrant, round);
    } else {
      reply = ready;
    }
    if (!reply.ok()) {
      put_out(entrant, reply.status(), false);
      return {};
    }
    trials.push_back({subject_.name, entrant.target->name, round, 0, entrant.is_fresh,
                      std::move(reply->text), std::move(reply->figures)});
    if (loads_in_turn_ && !entrant.target->is_remote) {
      entrant.server->forget();
      entrant.is_loaded = false;
    }
    return {};
  }

  Status play(Round round) {
    std::vector<Trial> trials;
    for (size_t turn = 0; turn < entrants_.size(); ++turn) {
      // Each pass shifts the order again, so that no scenario always has the same one.
      const size_t first = round.repetition + round.repetition / scenarios().size();
      Entrant& entrant = entrants_[(first + turn) % entrants_.size()];
      if (!entrant.is_out()) GANGLION_TRY(take_turn(entrant, round, trials));
      if (plan_.is_cancelled()) {
        entrants_.clear();
        return {};
      }
    }
    std::string line = fmt::format("{} {}/{}{}:", subject_.name, round.repetition + 1,
                                   round.has_traffic ? plan_.loss_repetitions : plan_.repetitions,
                                   round.has_traffic ? " with traffic" : "");
    for (Trial& trial : trials) {
      const char* name = round.has_traffic ? figure::kTrafficSeconds : figure::kSeconds;
      line += fmt::format("  {} {:.2f} s", trial.target, trial.figures[name]);
      GANGLION_TRY(journal_.add(std::move(trial)));
    }
    if (!trials.empty()) plan_.report(line);
    return {};
  }

  const Experiment& plan_;
  const Subject& subject_;
  const Sensors& sensors_;
  Journal& journal_;
  std::vector<Entrant> entrants_;
  Weights weights_;
  bool loads_in_turn_ = false;  // Memory holds one local server at a time.
};

std::string describe_scenarios() {
  uint64_t digest = 0;
  for (size_t i = 0; i < scenarios().size(); ++i) {
    const Scenario& each = scenario_of(i);
    for (const char c :
         fmt::format("{}{}{}{}", prompt_of(i), each.cause, each.remedy, each.subject))
      digest = mix64(digest + static_cast<uint8_t>(c));
  }
  return fmt::format("{}, digest {:016x}", scenarios().size(), digest);
}

}  // namespace

size_t Experiment::context() const { return (tokens + kRoomForPrompt + 511) / 512 * 512; }

Result<Results> Experiment::run(const WeightsSource& source, Journal& journal) const {
  const Sensors sensors = Sensors::find();
  const std::map<std::string, std::string> conditions{
      {"machine", describe_machine()},
      {"counters", sensors.describe()},
      {"scenarios", describe_scenarios()},
      {"tokens", std::to_string(tokens)},
      {"threads", std::to_string(threads)},
      {"temperature", fmt::format("{}", temperature)},
      {"packets per second", std::to_string(packets_per_second)}};
  for (const auto& [name, value] : conditions) GANGLION_TRY(journal.hold(name, value));

  Results results{
      .repetitions = repetitions, .loss_repetitions = loss_repetitions, .tokens = tokens};
  for (const Subject& subject : subjects) {
    for (const Target& target : targets)
      results.cells.push_back({subject.name, target.name, target.is_remote});
    const auto cells = std::span(results.cells).last(targets.size());
    GANGLION_TRY(ModelRun(*this, subject, sensors, journal, cells).run(source));
  }
  results.fill(journal.records());
  return results;
}

}  // namespace ganglion::study
