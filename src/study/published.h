#pragma once

#include <array>
#include <string_view>

// The study that the experiment repeats. Nothing in here was measured by this program.
namespace ganglion::study {

constexpr std::string_view kPublishedSource =
    "Lopes et al., \"Towards Network Agentic AI: Offloading Small Language Models to SmartNICs\", "
    "NOMS 2026";

constexpr std::array<std::string_view, 4> kPublishedMachines{"BlueField-3", "BlueField-2",
                                                             "Xeon 4216", "L40 GPU"};

// With Ollama, for each of those machines. Zero where the model was not run.
struct Published {
  std::string_view model;
  std::array<double, 4> seconds;
  std::array<double, 4> tokens_per_second;
};

constexpr std::array<Published, 9> kPublished{{
    {"qwen2.5:0.5b", {4.8, 17.5, 7.6, 4.1}, {69.2, 16.5, 40.3, 517.8}},
    {"llama3.2:1b", {9.2, 38.5, 9.8, 4.2}, {35.7, 6.1, 30.0, 371.3}},
    {"qwen2.5:1.5b", {10.7, 40.9, 11.4, 5.2}, {36.0, 7.0, 31.2, 341.0}},
    {"gemma:2b", {9.2, 40.3, 10.7, 5.9}, {24.4, 4.4, 17.6, 303.9}},
    {"llama3.2:3b", {14.9, 62.9, 18.8, 5.4}, {20.2, 3.7, 13.2, 231.6}},
    {"qwen2.5:7b", {29.0, 0, 31.0, 11.5}, {10.5, 0, 8.2, 125.7}},
    {"gemma:7b", {19.2, 0, 33.7, 1.8}, {8.0, 0, 6.1, 122.0}},
    {"llama3:8b", {34.2, 0, 36.3, 8.6}, {9.3, 0, 7.7, 130.3}},
    {"gemma2:9b", {25.0, 0, 46.3, 2.5}, {6.9, 0, 4.6, 89.5}},
}};

constexpr const Published* published_for(std::string_view model) {
  for (const Published& each : kPublished) {
    if (each.model == model) return &each;
  }
  return nullptr;
}

}  // namespace ganglion::study
