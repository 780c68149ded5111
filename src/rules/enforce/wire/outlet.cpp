// The wire and the Enforcers meet in files: the ledger's book, a question, and the wire's report,
// which starts with the question that it answers.

#include "base/stopwatch.h"
#include "rules/enforce/ledger.h"
#include "rules/enforce/printed.h"
#include "rules/enforce/wire/bypass.h"

namespace ganglion::rules {
namespace {

class WireOutlet final : public Outlet {
 public:
  explicit WireOutlet(Place place) : place_(std::move(place)) {}

  Result<std::string> target() override {
    if (!is_claimed(place_.file(".alive")))
      return invalid("no wire runs on {}", place_.interface());
    return std::string("wire");
  }

  std::string cannot_express(const Rule& rule) override {
    if (rule.action == Action::kChallenge && is_wrapped(rule.match.framing))
      return "a challenge inside a tunnel, MPLS or PPPoE";
    return beyond_filtering(rule);
  }

  Status move(const Book& /*from*/, const Book& /*to*/) override { return {}; }

  Status await() override { return fresh_report().status(); }

  Status inspect(const Book& /*book*/, std::vector<HeldRule>& rules) override {
    GANGLION_ASSIGN(const std::string report, fresh_report());
    for (HeldRule& held : rules) {
      const std::string_view line = value_after(report, "\n" + held.id, "\n");
      if (line.empty()) held.remaining = {};
      held.counters = {.packets = number_after(line, " packets="),
                       .dropped = number_after(line, " dropped="),
                       .is_known = number_after(line, " known=") != 0,
                       .in_hardware = number_after(line, " hardware=") != 0};
    }
    return {};
  }

  Status remove_the_rest() override { return target().ok() ? Status() : Bypass::remove(place_); }

 private:
  // Empty if no wire runs.
  Result<std::string> fresh_report() {
    constexpr double kPatience = 5;
    const std::string question = fmt::format("{}\n", boot_time_ns());
    GANGLION_TRY(replace_file(place_.file(".question"), question));
    for (const Stopwatch waiting; target().ok(); usleep(200)) {
      GANGLION_ASSIGN(std::string text, read_if_there(place_.file(".report")));
      if (text.starts_with(question)) return text;
      if (waiting.seconds() > kPatience) return failure(Code::kSystem, "the wire does not answer");
    }
    return std::string();
  }

  Place place_;
};

}  // namespace

MadeBackEnd wire_back_end(const nic::Interface& interface, const Settings& /*settings*/) {
  GANGLION_ASSIGN(Place place, Place::of("wire", interface.name));
  return with_ledger("wire", interface, std::make_unique<WireOutlet>(std::move(place)));
}

}  // namespace ganglion::rules
