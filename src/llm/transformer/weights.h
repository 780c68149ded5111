#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "base/mapped_file.h"
#include "llm/format/gguf.h"
#include "llm/kernels/kernel_set.h"
#include "llm/thread_pool.h"
#include "llm/transformer/projection.h"

namespace ganglion::llm {

// A tensor of the file, and its place in the kernels' layout.
struct Matrix {
  Tensor source;
  uint8_t* packed = nullptr;
  size_t tile_bytes = 0;
  size_t tiles = 0;

  uint8_t* tile(size_t index) const { return packed + index * tile_bytes; }
};

struct Layer {
  std::array<std::vector<float>, kNorms> norms;  // Empty where the model has none.
  std::array<Matrix, kProjections> matrices;
  std::array<std::vector<float>, kValue + 1> biases;  // Empty where the model has none.
  mutable std::once_flag packed;
};

// A model's tensors. Each layer, and the head, is repacked once, by the first thread to ask for
// it; the file's copy then leaves memory. What is never run is never read.
class Weights {
 public:
  // `file` holds the tensors' bytes and must outlive this.
  Weights(const MappedFile& file, const KernelSet& kernels) : file_(file), kernels_(kernels) {}

  // Fails if a tensor is missing, has the wrong shape, or has no part to play.
  Status bind(std::map<std::string, Tensor> tensors, const Shape& shape);

  const KernelSet& kernels() const { return kernels_; }
  const Tensor& embeddings() const { return embeddings_; }
  const std::vector<float>& output_norm() const { return output_norm_; }
  // Empty if the model has none.
  const std::vector<float>& rope_divisors() const { return rope_divisors_; }
  const Tensor& head_rows() const { return head_.source; }
  const Tensor& stored(size_t layer, size_t projection) const {
    return layers_[layer].matrices[projection].source;
  }
  // A row of the embeddings or the head, which would otherwise creep back into memory beside
  // their packed copy. Returns `out`.
  const uint8_t* copy_row(const Tensor& tensor, size_t row, uint8_t* out) const {
    file_.copy({tensor.row(row), byte_size(tensor.type, tensor.columns)}, out);
    return out;
  }
  const Layer& packed_layer(size_t index, ThreadPool& pool) const;
  const Matrix& packed_head(ThreadPool& pool) const;
  // Whether a 4-bit copy of the head is possible, and smaller.
  bool has_rough_head() const { return rough_head_.tiles > 0; }
  // Its source has a type and a size, but no bytes.
  const Matrix& rough_head(ThreadPool& pool) const;
  uint64_t fingerprint() const;

 private:
  Status reserve_tiles();
  void pack(std::span<const Matrix> matrices, ThreadPool& pool) const;
  void pack_head(ThreadPool& pool,
                 const std::function<void(size_t tile, size_t thread)>& pack_tile) const;

  const MappedFile& file_;
  const KernelSet& kernels_;
  PageBuffer tiles_;
  Tensor embeddings_;
  std::deque<Layer> layers_;
  std::vector<float> output_norm_;
  std::vector<float> rope_divisors_;
  Matrix head_;
  Matrix rough_head_;
  mutable std::once_flag head_packed_;
  mutable std::once_flag rough_head_packed_;
};

}  // namespace ganglion::llm
