#include "llm/thread_pool.h"

#include <filesystem>

#include "base/cpu_count.h"
#include "support/helpers.h"

namespace ganglion::llm {
namespace {

TEST(ThreadPool, RunsEachItemOnceWhetherWorkersAreAwakeOrAsleep) {
  ThreadPool pool(4);
  for (size_t count = 0; count < 300; ++count) {
    if (count % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    std::vector<int> runs(count);
    pool.for_each(count, [&](size_t item, size_t thread) { runs[item] += thread < 4 ? 1 : 100; });
    ASSERT_EQ(runs, std::vector(count, 1));
  }
}

TEST(ThreadPool, WakesASleepingWorker) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  // Neither item can end until the other has begun.
  pool.for_each(2, [&](size_t, size_t) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(CpuCount, TakesTheTightestQuotaOfAnyAncestor) {
  const test::TempDir mount;
  std::filesystem::create_directories(mount.path() + "/pod/app");
  std::filesystem::create_directories(mount.path() + "/cpu");
  mount.write("pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_limit("0::/pod/app\n", mount.path()), std::nullopt);
  mount.write("pod/cpu.max", "250000 100000\n");
  mount.write("cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_cpu_limit("0::/pod/app\n", mount.path()), 2);
  EXPECT_EQ(cgroup_cpu_limit("0::/\n", mount.path()), 8);
  mount.write("cpu/cpu.cfs_quota_us", "50000\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpu_limit("5:cpuset:/\n4:cpu,cpuacct:/docker/1\n", mount.path()), 1);
}

}  // namespace
}  // namespace ganglion::llm
