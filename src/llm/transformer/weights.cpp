#include "llm/transformer/weights.h"

#include <algorithm>

#include "llm/format/blocks.h"
#include "llm/format/quantize.h"

namespace ganglion::llm {
namespace {

using Tensors = std::map<std::string, Tensor>;

Result<Tensor> take(Tensors& tensors, const std::string& name, size_t rows, size_t columns) {
  const auto node = tensors.extract(name);
  if (node.empty()) return invalid("tensor {} is missing", name);
  const Tensor& tensor = node.mapped();
  if (tensor.rows != rows || tensor.columns != columns) {
    return invalid("tensor {} is {} by {}, not {} by {}", name, tensor.rows, tensor.columns, rows,
                   columns);
  }
  return tensor;
}

Result<std::vector<float>> take_vector(Tensors& tensors, const std::string& name, size_t length) {
  GANGLION_ASSIGN(const Tensor tensor, take(tensors, name, 1, length));
  return tensor.to_floats();
}

Status bind_layer(Tensors& tensors, const Shape& shape, size_t index, Layer& layer) {
  for (size_t norm = 0; norm < kNorms; ++norm) {
    if (norm_width(shape, norm) == 0) continue;
    GANGLION_ASSIGN(layer.norms[norm],
                    take_vector(tensors, norm_name(index, norm), norm_width(shape, norm)));
  }
  for (size_t projection = 0; projection < kProjections; ++projection) {
    const std::string name = projection_name(index, projection);
    const size_t rows = output_width(shape, projection);
    GANGLION_ASSIGN(layer.matrices[projection].source,
                    take(tensors, name + ".weight", rows, input_width(shape, projection)));
    if (projection < layer.biases.size() && tensors.contains(name + ".bias")) {
      GANGLION_ASSIGN(layer.biases[projection], take_vector(tensors, name + ".bias", rows));
    }
  }
  return {};
}

}  // namespace

Status Weights::bind(Tensors tensors, const Shape& shape) {
  GANGLION_ASSIGN(embeddings_, take(tensors, "token_embd.weight", shape.vocabulary, shape.width));
  GANGLION_ASSIGN(output_norm_, take_vector(tensors, "output_norm.weight", shape.width));
  if (tensors.contains(kRopeDivisors)) {
    GANGLION_ASSIGN(rope_divisors_, take_vector(tensors, kRopeDivisors, shape.head_width / 2));
    if (!std::all_of(rope_divisors_.begin(), rope_divisors_.end(), [](float d) { return d > 0; }))
      return invalid("tensor {} is not all positive", kRopeDivisors);
  }
  head_.source = embeddings_;
  if (tensors.contains("output.weight")) {
    GANGLION_ASSIGN(head_.source, take(tensors, "output.weight", shape.vocabulary, shape.width));
  }
  for (size_t index = 0; index < shape.layers; ++index) {
    GANGLION_TRY(bind_layer(tensors, shape, index, layers_.emplace_back()));
  }
  if (!tensors.empty()) {
    return failure(Code::kUnsupported, "tensor {} belongs to a feature that is not supported",
                   tensors.begin()->first);
  }
  return reserve_tiles();
}

Status Weights::reserve_tiles() {
  std::vector<Matrix*> matrices;
  for (Layer& layer : layers_) {
    for (Matrix& matrix : layer.matrices) matrices.push_back(&matrix);
  }
  matrices.push_back(&head_);
  const Tensor& head = head_.source;
  if (head.columns % kGroup == 0 &&
      byte_size(head.type, head.columns) > byte_size(TensorType::kQ5_1, head.columns)) {
    rough_head_.source = {TensorType::kQ4_0, head.rows, head.columns};
    matrices.push_back(&rough_head_);
  }
  size_t total = 0;
  for (Matrix* matrix : matrices) {
    matrix->tiles = divide_up(matrix->source.rows, kTileRows);
    matrix->tile_bytes = kernels_.tile_bytes(matrix->source.type, matrix->source.columns);
    total += matrix->tiles * matrix->tile_bytes;
  }
  GANGLION_ASSIGN(tiles_, PageBuffer::allocate(total, PageBuffer::Pages::kHuge));
  uint8_t* next = tiles_.data();
  for (Matrix* matrix : matrices) {
    matrix->packed = next;
    next += matrix->tiles * matrix->tile_bytes;
  }
  return {};
}

void Weights::pack(std::span<const Matrix> matrices, ThreadPool& pool) const {
  size_t tiles = 0;
  for (const Matrix& matrix : matrices) tiles += matrix.tiles;
  // One loop for all, so that threads start far apart and fault in different huge pages.
  pool.for_each(tiles, [&](size_t tile, size_t) {
    const Matrix* matrix = matrices.data();
    for (; tile >= matrix->tiles; ++matrix) tile -= matrix->tiles;
    const Tensor& source = matrix->source;
    kernels_.pack(source.type, rows_of_tile(source, tile), source.columns, matrix->tile(tile));
  });
  file_.evict(file_.bytes());  // All of it, as a read also maps its neighbours.
}

const Layer& Weights::packed_layer(size_t index, ThreadPool& pool) const {
  const Layer& layer = layers_[index];
  std::call_once(layer.packed, [&] { pack(layer.matrices, pool); });
  return layer;
}

// In slices, as the head can be a third of the model, and would otherwise be in memory twice.
void Weights::pack_head(ThreadPool& pool,
                        const std::function<void(size_t, size_t)>& pack_tile) const {
  constexpr size_t kSliceBytes = 4 << 20;
  const size_t slice = divide_up(kSliceBytes, head_.tile_bytes);
  for (size_t first = 0; first < head_.tiles; first += slice) {
    pool.for_each(std::min(slice, head_.tiles - first),
                  [&](size_t tile, size_t thread) { pack_tile(first + tile, thread); });
    file_.evict(file_.bytes());
  }
}

const Matrix& Weights::packed_head(ThreadPool& pool) const {
  std::call_once(head_packed_, [&] {
    const Tensor& source = head_.source;
    pack_head(pool, [&](size_t tile, size_t) {
      kernels_.pack(source.type, rows_of_tile(source, tile), source.columns, head_.tile(tile));
    });
  });
  return head_;
}

const Matrix& Weights::rough_head(ThreadPool& pool) const {
  std::call_once(rough_head_packed_, [&] {
    const Tensor& source = head_.source;
    const size_t row_bytes = byte_size(TensorType::kQ4_0, source.columns);
    std::vector<float> floats(pool.size() * source.columns);
    std::vector<uint8_t> bytes(pool.size() * kTileRows * row_bytes);
    pack_head(pool, [&](size_t tile, size_t thread) {
      const std::span<float> values(&floats[thread * source.columns], source.columns);
      TileRows rows = rows_of_tile(source, tile);
      for (size_t row = 0; row < kTileRows; ++row) {
        uint8_t* rough = &bytes[(thread * kTileRows + row) * row_bytes];
        dequantize(source.type, rows[row], values);
        // All ones is a scale that is not a number, so a corrupt row still reaches the output.
        if (!quantize(TensorType::kQ4_0, values, rough).ok()) std::fill_n(rough, row_bytes, 0xff);
        rows[row] = rough;
      }
      kernels_.pack(TensorType::kQ4_0, rows, source.columns, rough_head_.tile(tile));
    });
  });
  return rough_head_;
}

uint64_t Weights::fingerprint() const {
  uint64_t hash = 0xcbf29ce484222325;
  for (const Layer& layer : layers_) {
    for (const std::byte byte : std::as_bytes(std::span(layer.norms[kBeforeAttention]))) {
      hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
    }
  }
  return hash;
}

}  // namespace ganglion::llm
