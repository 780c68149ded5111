#include "base/config.h"

#include "base/log.h"
#include "base/random.h"
#include "serve/schedule/settings.h"
#include "support/helpers.h"

namespace ganglion::serve {
namespace {

using test::fails_with;
using test::must;

struct Extra : ConfigSection {
  std::vector<int64_t> ports;

  std::vector<Setting> settings() override {
    const auto add = [this]() -> std::vector<Setting> {
      return {{"number", "", &ports.emplace_back(), 1, 65535}};
    };
    return {{"extra.deep.ports", "Ports", ListOf{add}}};
  }
};
const Config::Registration<Extra> kExtra;

Status error_of(const std::string& yaml) { return Config::parse(yaml, "g.yaml").status(); }

TEST(Config, FillsEverySectionThatWasRegistered) {
  Config config =
      must(Config::parse("model:\n  memory_budget: 1.5 GB\n  keep_alive: 1h30m\n  preload: one\n"
                         "inference: {threads: 010, speculation: off}\nlogging:\n  format: json\n"
                         "extra:\n  deep:\n    ports:\n      - number: 53\n      - number: 0x50\n",
                         "g.yaml"));
  const auto& service = config.get<ServiceSettings>();
  EXPECT_EQ(service.memory_budget.bytes, 1'500'000'000);
  EXPECT_EQ(service.keep_alive.count(), 5400);
  EXPECT_EQ(service.preload, std::vector<std::string>{"one"});
  EXPECT_EQ(service.threads, 10);
  EXPECT_FALSE(service.speculates);
  EXPECT_EQ(config.get<LogSettings>().format, "json");
  EXPECT_EQ(config.get<Extra>().ports, (std::vector<int64_t>{53, 80}));
  EXPECT_EQ(must(Config::parse(config.to_yaml(), "")).to_yaml(), config.to_yaml());
}

TEST(Config, NamesTheLineAndSuggestsAKey) {
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {"inference:\n  context: 64\n  treads: 2",
            "g.yaml:3: unknown key 'inference.treads'; did you mean 'inference.threads'?"},
           {"model:\n  threads: 2", "did you mean 'inference.threads'?"},
           {"\nloging:\n  level: info", "g.yaml:2: unknown key 'loging'; did you mean 'logging'?"},
           {"logging:\n  level: loud", "g.yaml:2: logging.level: 'loud' is not one of: debug,"},
           {"inference:\n  parallel: 0", "g.yaml:2: inference.parallel: it must be between 1 and"},
           {"inference:\n  parallel: 1.5", "not a whole number"},
           {"inference:\n  parallel:", "it has no value"},
           {"model:\n  memory_budget: lots", "'lots' is not a size"},
           {"model:\n  keep_alive: 5 days", "'5 days' is not a duration"},
           {"model:\n  keep_alive: 1\n  keep_alive: 2",
            "g.yaml:3: 'model.keep_alive' is given twice"},
           {"extra:\n  deep:\n    ports:\n      - numbr: 1", "g.yaml:4: unknown key 'numbr'"},
           {"model: small", "g.yaml:1: expected lines of 'key: value'"},
           {"model:\n  preload: [a\nlogging: x: y", "this is not YAML"}}) {
    EXPECT_TRUE(fails_with(error_of(yaml), message));
  }
}

TEST(Config, ADamagedFileIsReadOrRefusedWithItsName) {
  const std::string sound = Config().to_yaml();
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    std::string yaml = sound;
    for (int left = 4; left > 0; --left)
      yaml[random.below(yaml.size())] = random.pick({':', '\n', '[', '{', '&', '*', ',', '"', '-'});
    const Status status = error_of(yaml);
    EXPECT_TRUE(status.ok() || status.message().starts_with("g.yaml:")) << status.message();
  }
}

}  // namespace
}  // namespace ganglion::serve
