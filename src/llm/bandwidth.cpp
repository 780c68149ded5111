#include "llm/bandwidth.h"

#include <algorithm>
#include <cstring>

#include "base/stopwatch.h"

namespace ganglion::llm {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kLineBytes = 64;
constexpr size_t kPrefetchBytes = 4096;

// One byte of each line brings in all of it, with nothing else for the core to do.
void read_piece(const uint8_t* piece, size_t streams) {
  const size_t length = kPieceBytes / streams;
  for (size_t offset = 0; offset < length; offset += kLineBytes) {
    for (const uint8_t* line = piece + offset; line < piece + kPieceBytes; line += length) {
      __builtin_prefetch(line + kPrefetchBytes);
      (void)*static_cast<const volatile uint8_t*>(line);
    }
  }
}

}  // namespace

Result<BandwidthProbe> BandwidthProbe::create() {
  BandwidthProbe probe;
  GANGLION_ASSIGN(probe.memory_,
                  PageBuffer::allocate(kBytes + kPieceBytes, PageBuffer::Pages::kHuge));
  std::memset(probe.memory_.data(), 1, kBytes);
  return probe;
}

double BandwidthProbe::bytes_per_second(ThreadPool& pool) const {
  constexpr size_t kPieces = kBytes / kPieceBytes;
  constexpr size_t kPasses = 4;
  double best = 0;
  for (const size_t streams : {1, 2, 4}) {
    const Stopwatch watch;
    for (size_t pass = 0; pass < kPasses; ++pass) {
      pool.for_each(kPieces, [&](size_t piece, size_t) {
        read_piece(memory_.data() + piece * kPieceBytes, streams);
      });
    }
    best = std::max(best, kPasses * kBytes / watch.seconds());
  }
  return best;
}

}  // namespace ganglion::llm
