#pragma once

#include "agent/steer/steering.h"
#include "nic/packet/builder.h"
#include "support/helpers.h"

namespace ganglion::agent::steer {

constexpr const char* kVideoGoal =
    "Keep the video to 10.0.2.5 port 5004 under 20 ms and 0.1% loss\n";

// A router on a clock of its own. 10.0.2.0/24 and 10.0.3.0/24 lie behind out0, and 10.0.4.0/24
// behind alt0. What the job raises is kept in `raised`.
class World final : public Situation {
 public:
  using Rate = std::function<double(double)>;  // Mbit/s at a time.

  World() {
    set_link("out0", 10);
    for (const char* net : {"10.0.2.0/24", "10.0.3.0/24"}) add_route(net, "out0");
    set_notes(kVideoGoal);
  }

  void set_link(const std::string& name, double megabits) {
    links[name].bottleneck = {megabits * 1e6, 0, 1000, 0, 0, true, "htb"};
  }
  void add_route(const char* net, const char* interface) {
    routes_.paths_of(*nic::Prefix::parse(net)).push_back({interface});
  }
  void add_alternative(double megabits) {
    set_link("alt0", megabits);
    for (const char* net : {"10.0.2.0/24", "10.0.4.0/24"}) add_route(net, "alt0");
  }
  void set_notes(const std::string& text) {
    notes_ = test::must(parse_notes(text));
    ++version_;
  }
  // Packets of 1,250 bytes, `burst` at a time, each gap off by up to `jitter` of itself.
  void add_flow(const char* to, uint16_t port, Rate rate, int burst = 1, double jitter = 0.2) {
    const nic::Packet packet{.source = *nic::Address::parse("10.0.1.2"),
                             .destination = *nic::Address::parse(to),
                             .payload_length = 1208,
                             .source_port = 40000,
                             .destination_port = port,
                             .protocol = nic::protocol::kUdp,
                             .has_transport = true};
    flows_.push_back({nic::build_frame(packet), std::move(rate), burst, jitter, time});
  }
  void add_video(Rate rate = [](double) { return 2; }) {
    add_flow("10.0.2.5", 5004, std::move(rate));
  }

  // Stops early at the first new concern.
  bool run_until(double end) {
    if (!job) {
      job = std::make_unique<Steering>(settings, std::vector<Tap>{{"in0"}, {"out0"}},
                                       std::make_unique<Fake>(*this), false);
    }
    for (const size_t before = raised.size(); time < end;) {
      time += 0.05;
      send();
      each_review();
      test::must(job->review(*this));
      if (raised.size() > before) return true;
    }
    return false;
  }

  int64_t unix_ns() const override { return clock_at(time); }
  std::span<const Note> notes() const override { return notes_; }
  uint64_t notes_version() const override { return version_; }
  Judge* model() override { return nullptr; }
  std::vector<Precedent> precedents(const Concern& /*concern*/) override { return past; }
  Status admits(const Step& step) override {
    return step.rule.action == refused ? invalid("not here") : Status();
  }
  rules::Allowlist allowlist() const override { return allowed; }
  void raise(Concern concern) override { raised.push_back(std::move(concern)); }

  double time = 0;
  SteeringSettings settings;
  std::map<std::string, LinkReading> links;
  std::vector<size_t> seen_on{0};
  std::vector<Precedent> past;
  rules::Allowlist allowed;
  std::optional<rules::Action> refused;
  std::function<void()> each_review = [] {};
  std::unique_ptr<Steering> job;
  std::vector<Concern> raised;

 private:
  struct Fake final : Network {
    explicit Fake(World& of) : world(of) {}
    Result<Routes> routes(std::span<const nic::Prefix> /*wanted*/) override {
      return world.routes_;
    }
    Result<LinkReading> link(const std::string& name) override { return world.links.at(name); }
    World& world;
  };

  struct Source {
    nic::BuiltFrame frame;
    Rate rate;
    int burst = 1;
    double jitter = 0;
    double next = 0;
  };

  static int64_t clock_at(double seconds) {
    return 1'800'000'000 * nic::kSecond + static_cast<int64_t>(seconds * 1e9);
  }

  void send() {
    std::vector<nic::Frame> frames;
    for (Source& flow : flows_) {
      while (flow.next < time) {
        const double rate = flow.rate(flow.next) * 1e6;
        if (rate <= 0) {
          flow.next = time;
          break;
        }
        frames.insert(frames.end(), flow.burst,
                      {flow.frame.bytes, clock_at(flow.next), flow.frame.wire_length});
        flow.next += flow.burst * 1e4 / rate * (1 + flow.jitter * (2 * random_.unit() - 1));
      }
    }
    std::stable_sort(frames.begin(), frames.end(), [](const nic::Frame& a, const nic::Frame& b) {
      return a.time_ns < b.time_ns;
    });
    for (const size_t port : seen_on) job->see(port, frames);
  }

  Routes routes_;
  std::vector<Note> notes_;
  uint64_t version_ = 0;
  std::vector<Source> flows_;
  Random random_{3};
};

}  // namespace ganglion::agent::steer
