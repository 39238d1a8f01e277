// libFuzzer's entry for the JPEG decoder and its index. `make fuzz-jpeg` builds and runs it.
//
// Besides staying in bounds, every window must equal that part of the whole picture, a damaged file
// must fail for every window, and an index that was changed must not open.
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <thread>

#include "jpeg/decoder.h"

namespace augpad::jpeg {
namespace {

using Memory = std::vector<Byte>;

constexpr Index kMostPixels = 1 << 18;  // larger pictures are only slower

void check(bool holds) {
  if (!holds) std::abort();
}

Bytes bytes_of(const Memory& memory) { return {memory.data(), static_cast<Index>(memory.size())}; }

class Trial {
 public:
  Trial(Bytes file, const Header& header)
      : file_(file), header_(header), random_(checksum(file, 0)) {
    orientation_ = static_cast<int>(1 + below(8));
    channels_ = header.components == 1 && below(2) ? 1 : 3;
    height_ = orientation_ < 5 ? header.height : header.width;
    width_ = orientation_ < 5 ? header.width : header.height;
  }

  void run() {
    Memory index, again;
    const auto first = [&](Memory& made) {
      return [&](const Output& output) {
        made = decode_and_index(header_, file_, output, 1 + below(64));
      };
    };
    const auto whole = read({0, height_, 0, width_}, first(index));
    Region window = any_window();
    const auto part = read(window, first(again));
    check(whole.has_value() == part.has_value());
    if (!whole) return;
    check(*part == cut(*whole, window));
    window = any_window();
    check(read(window, with(index)) == cut(*whole, window));

    for (Index count = 1 + below(4); count > 0; --count)
      again[below(again.size())] += static_cast<Byte>(1 + below(63));
    check(!MarkIndex::opened(header_, file_, bytes_of(again)));
    forge(again);
    if (MarkIndex::opened(header_, file_, bytes_of(again))) read(any_window(), with(again));
  }

 private:
  Index below(Index end) { return static_cast<Index>(random_() % end); }

  Region any_window() {
    const Index top = below(height_ + 1), left = below(width_ + 1);
    return {top, top + below(height_ - top + 1), left, left + below(width_ - left + 1)};
  }

  // Into memory of exactly its size. Nothing if the file is damaged.
  template <class Decode>
  std::optional<Memory> read(const Region& window, Decode decode) const {
    Memory pixels(window.height() * window.width() * channels_);
    try {
      decode(Output{window, orientation_, channels_, pixels.data()});
    } catch (const Damaged&) {
      return {};
    }
    return pixels;
  }

  std::function<void(const Output&)> with(const Memory& index) const {
    return [&](const Output& output) {
      decode(header_, MarkIndex::opened(header_, file_, bytes_of(index)).value(), output);
    };
  }

  Memory cut(const Memory& whole, const Region& window) const {
    Memory part;
    for (Index row = window.top; row < window.bottom; ++row) {
      const Byte* const start = whole.data() + (row * width_ + window.left) * channels_;
      part.insert(part.end(), start, start + window.width() * channels_);
    }
    return part;
  }

  // Gives an index the checksum that makes it pass for this file's.
  void forge(Memory& index) const {
    const Index covered = static_cast<Index>(index.size()) - 8;
    const std::uint64_t sum = checksum({index.data(), covered}, checksum(file_, 0));
    std::memcpy(index.data() + covered, &sum, sizeof sum);
  }

  const Bytes file_;
  const Header header_;
  std::mt19937_64 random_;
  int orientation_, channels_;
  Index height_, width_;
};

}  // namespace
}  // namespace augpad::jpeg

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace augpad::jpeg;
  const Bytes file{data, static_cast<augpad::Index>(size)};
  const auto header = read_header(file);
  if (!header || header->width * header->height > kMostPixels) return 0;
  // A new thread has new buffers. Those left by a larger file would hide an overrun.
  std::thread([&] { Trial(file, *header).run(); }).join();
  return 0;
}
