#include <future>

#include "live/fixtures.h"
#include "packets/lab.h"
#include "serve/operate/model_counsel.h"

namespace ganglion::agent::live {
namespace {

// Answers about "slow" only once the gate opens.
class GatedJudge final : public PromptJudge {
 public:
  explicit GatedJudge(std::shared_future<void> gate) : gate_(std::move(gate)) {}

  Result<Belief> answer(const Prompt& prompt) override {
    if (prompt.stem == "slow") gate_.wait();
    return Belief{static_cast<double>(prompt.stem.size())};
  }

 private:
  std::shared_future<void> gate_;
};

TEST(ModelCounsel, NeverHoldsAJobUpAndRemembersAnswers) {
  std::promise<void> loaded;
  std::promise<void> answered;
  const auto load = [loading = loaded.get_future().share(), gate = answered.get_future().share()] {
    loading.wait();
    return Result<std::unique_ptr<PromptJudge>>(std::make_unique<GatedJudge>(gate));
  };
  serve::ModelCounsel counsel(load, Seconds(0.2), {1 << 20});
  EXPECT_TRUE(fails_with(counsel.ask({"ab"}).status(), "not loaded"));
  loaded.set_value();
  EXPECT_TRUE(test::eventually([&] { return counsel.ask({"ab"}).ok(); }));
  EXPECT_TRUE(must(counsel.ask({"ab"})).is_cached);

  EXPECT_TRUE(fails_with(counsel.ask({"slow"}).status(), "took longer"));
  EXPECT_EQ(must(counsel.ask({"ab"})).belief, Belief{2});
  answered.set_value();
  EXPECT_TRUE(test::eventually([&] {
    const auto late = counsel.ask({"slow"});
    return late.ok() && late->is_cached;
  }));
  const auto other = counsel.ask({"a", "b"});
  EXPECT_TRUE(!other.ok() || other->belief == Belief{1});
}

}  // namespace
}  // namespace ganglion::agent::live
