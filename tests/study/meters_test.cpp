#include <atomic>
#include <filesystem>

#include "study/packet_probe.h"
#include "study/sensors.h"
#include "support/helpers.h"

namespace ganglion::study {
namespace {

void pause_for(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// A made-up /sys, since test machines have no such counters.
class StudySensors : public ::testing::Test {
 protected:
  // Whole or not at all, as the kernel's files are.
  void put(const std::string& name, const std::string& content) const {
    const std::filesystem::path path = dir.path() + "/class/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::rename(dir.write("draft", content + "\n"), path);
  }

  Figures measure(const std::function<void()>& meanwhile = [] {}) const {
    const Sensors sensors = Sensors::find(dir.path(), dir.path() + "/class/smi");
    SensorMeter meter(sensors);
    meanwhile();
    Figures figures;
    meter.stop(figures);
    return figures;
  }

  test::TempDir dir;
};

TEST_F(StudySensors, NoneOrAStillOneGivesNoFigures) {
  EXPECT_TRUE(measure().empty());
  put("hwmon/hwmon0/energy1_input", "5");
  EXPECT_TRUE(measure().empty());
}

TEST_F(StudySensors, RaplCountsPackagesOnceAndAcrossAWrap) {
  for (const std::string zone : {"0", "1", "0:0"}) {
    put("powercap/intel-rapl:" + zone + "/name", zone == "0:0" ? "core" : "package-" + zone);
    put("powercap/intel-rapl:" + zone + "/energy_uj", "7000000");
    put("powercap/intel-rapl:" + zone + "/max_energy_range_uj", "10000000");
  }
  put("hwmon/hwmon0/power1_input", "900000000");
  const Figures figures = measure([&] {
    put("powercap/intel-rapl:0/energy_uj", "9000000");
    put("powercap/intel-rapl:0:0/energy_uj", "8000000");
    put("powercap/intel-rapl:1/energy_uj", "1000000");
  });
  EXPECT_DOUBLE_EQ(figures.at(figure::kEnergy), 2 + 4);
}

TEST_F(StudySensors, HwmonPrefersSocketsToCores) {
  put("hwmon/hwmon0/name", "amd_energy");
  put("hwmon/hwmon0/energy1_label", "Ecore000");
  put("hwmon/hwmon0/energy2_label", "Esocket0");
  put("hwmon/hwmon0/energy1_input", "0");
  put("hwmon/hwmon0/energy2_input", "0");
  const Figures figures = measure([&] {
    put("hwmon/hwmon0/energy1_input", "1000000");
    put("hwmon/hwmon0/energy2_input", "3000000");
  });
  EXPECT_DOUBLE_EQ(figures.at(figure::kEnergy), 3);
}

TEST_F(StudySensors, PowerBecomesEnergyAndGpusAreApart) {
  put("hwmon/hwmon0/name", "amdgpu");
  put("hwmon/hwmon0/power1_average", "200000000");
  put("hwmon/hwmon1/power1_input", "50000000");
  put("drm/card0/device/gpu_busy_percent", "80");
  put("drm/card0/device/mem_info_vram_used", "1000");
  put("drm/card0/device/hwmon/hwmon0/power1_average", "200000000");
  const Figures figures = measure([] { pause_for(20); });
  EXPECT_GE(figures.at(figure::kEnergy), 50 * 0.02);
  EXPECT_NEAR(figures.at(figure::kGpuEnergy) / figures.at(figure::kEnergy), 4, 1e-9);
  EXPECT_EQ(figures.at(figure::kGpuPercent), 80);
  EXPECT_EQ(figures.at(figure::kGpuMemory), 1000);
}

TEST_F(StudySensors, NvidiaSamplesAreAveragedForEachGpu) {
  put("smi",
      "#!/bin/sh\nprintf '0, 40, 1, [N/A]\\n1, 5, 2, [N/A]\\n0, 60, 1, [N/A]\\n0, 9'\n"
      "[ -z \"$3\" ] || { touch \"$0.ran\"; exec sleep 60; }");
  const std::string smi = dir.path() + "/class/smi";
  std::filesystem::permissions(smi, std::filesystem::perms::owner_all);
  const Figures figures = measure([&] {
    for (int i = 0; i < 3000 && !std::filesystem::exists(smi + ".ran"); ++i) pause_for(10);
  });
  EXPECT_EQ(figures, (Figures{{figure::kGpuPercent, 55}, {figure::kGpuMemory, 3 << 20}}));
}

TEST(StudyTraffic, AFewPacketsAllArrive) {
  const Delivery delivery = test::must(with_traffic(100, [] { pause_for(50); }));
  EXPECT_GT(delivery.sent, 0);
  EXPECT_EQ(delivery.received, delivery.sent);
}

TEST(StudyTraffic, AStalledReaderLosesPacketsAndDelaysOthers) {
  std::atomic<bool> is_over = false;
  const auto stall = [&] {
    while (!is_over) pause_for(5);
  };
  const auto work = [&] {
    pause_for(400);
    is_over = true;
  };
  const Delivery delivery = test::must(with_traffic(100'000, work, stall));
  EXPECT_GT(delivery.received, 0);
  EXPECT_GT(delivery.loss_percent(), 0);
  EXPECT_GT(delivery.longest_delay, 0.1);
}

}  // namespace
}  // namespace ganglion::study
