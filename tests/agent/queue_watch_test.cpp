#include "agent/perceive/queue_watch.h"

#include <gtest/gtest.h>

namespace ganglion::agent {
namespace {

// One queue of 1000-byte packets, read ten times a second.
class Queues : public ::testing::Test {
 protected:
  // Returns how often congestion was announced.
  size_t run(int ticks, uint64_t passed, uint64_t drops, uint64_t backlog) {
    size_t news = 0;
    for (int tick = 0; tick < ticks; ++tick) {
      queue_ = {
          "q",     queue_.packets + passed, queue_.bytes + passed * 1000, queue_.drops + drops,
          backlog, backlog * 1000};
      news += watch_.observe(time_ += nic::kSecond / 10, {&queue_, 1}).size();
    }
    return news;
  }

  QueueWatch watch_;
  nic::QueueReading queue_{.drops = 5000};
  int64_t time_ = 0;
};

TEST_F(Queues, OldDropsRareDropsAndShortBurstsAreNotCongestion) {
  EXPECT_EQ(run(100, 1000, 1, 20), 0U);
  EXPECT_EQ(run(3, 1000, 0, 500) + run(30, 1000, 0, 0) + run(1, 10, 5, 0) + run(30, 10, 0, 0), 0U);
  queue_ = {};  // The qdisc is replaced.
  EXPECT_EQ(run(10, 1000, 0, 0), 0U);
  EXPECT_TRUE(watch_.all().empty());
}

TEST_F(Queues, AnOverflowIsOneEventAndStandsBesideItsIncident) {
  run(10, 1000, 0, 0);
  EXPECT_EQ(run(10, 1000, 500, 200) + run(10, 1000, 0, 0) + run(10, 1000, 500, 100), 1U);
  run(50, 1000, 0, 0);
  ASSERT_EQ(watch_.all().size(), 1U);
  const Congestion found = watch_.all().front();
  EXPECT_EQ(found.start_unix_ns, nic::kSecond);
  EXPECT_EQ(found.seconds(), 3);
  EXPECT_EQ(found.drops, 10'000U);
  EXPECT_EQ(found.passed, 30'000U);
  EXPECT_EQ(found.peak_backlog_packets, 200U);
  EXPECT_NEAR(found.peak_delay_seconds.value(), 0.02, 1e-9);

  Evidence during{.start_unix_ns = 0, .seconds = 2};
  Evidence later{.start_unix_ns = 5 * nic::kSecond, .seconds = 2};
  watch_.add_to(during);
  watch_.add_to(later);
  EXPECT_EQ(during.congestion.size(), 1U);
  EXPECT_TRUE(later.congestion.empty());
}

TEST_F(Queues, AStandingOrStuckQueueIsCongestionWithoutAnyDrop) {
  EXPECT_EQ(run(10, 1000, 0, 100), 1U);
  run(30, 1000, 0, 0);
  EXPECT_EQ(run(10, 0, 0, 3), 1U);
  EXPECT_FALSE(watch_.all().back().peak_delay_seconds);
}

TEST_F(Queues, OnlyTheNewestEventsAreKept) {
  for (size_t event = 0; event < QueueWatch::kMaxEnded + 3; ++event) {
    run(2, 10, 100, 0);
    run(30, 10, 0, 0);
  }
  EXPECT_EQ(watch_.all().size(), QueueWatch::kMaxEnded);
  EXPECT_EQ(watch_.left_out(), 3U);
}

}  // namespace
}  // namespace ganglion::agent
