// Copies an image, and covers a box with noise. ops/_noise.py defines the noise.
#include <cstring>

#include "passes/keyed_noise.h"

namespace augpad {
namespace {

constexpr Index kBlocks = 256;  // that are encrypted in one go

struct Box {
  Index top, bottom, left, right;
};

// With a table, `Bits` picks an entry. Without one, it is the element.
template <class Element, bool HasTable>
void cover(const Picture& picture, const Box& box, const std::uint32_t (&key)[2],
           const char* table) {
  using Bits = std::conditional_t<HasTable, std::uint16_t, Element>;
  constexpr Index kPerBlock = 8 / sizeof(Bits);
  const Index first = box.left / kPerBlock, end = (box.right + kPerBlock - 1) / kPerBlock;
  const Index rows = box.bottom - box.top, lines = rows * picture.channels;
  const Index step = picture.pixel_stride;
  std::uint32_t key0[kBlocks], key1[kBlocks], low[kBlocks], high[kBlocks];
  std::fill_n(key0, kBlocks, key[0]);
  std::fill_n(key1, kBlocks, key[1]);
  Byte* starts[kBlocks];
  Bits bits[kBlocks * kPerBlock];

  for (Index begin = first; begin < end; begin += kBlocks) {
    const Index width = std::min(kBlocks, end - begin), group = kBlocks / width;
    const Index left = std::max(box.left, begin * kPerBlock),
                count = std::min(box.right, (begin + width) * kPerBlock) - left;
    for (Index line = 0, c = 0, y = box.top; line < lines; line += group) {
      const Index taken = std::min(group, lines - line);
      for (Index i = 0; i < taken; ++i) {
        for (Index k = 0; k < width; ++k) {
          low[i * width + k] = static_cast<std::uint32_t>(begin + k);
          high[i * width + k] = static_cast<std::uint32_t>(c * picture.height + y);
        }
        starts[i] =
            picture.data + c * picture.channel_stride + y * picture.row_stride + left * step;
        if (++c == picture.channels) c = 0, ++y;
      }
      loops.encrypt(key0, key1, low, high, static_cast<int>(taken * width));
      for (Index k = 0; k < taken * width; ++k) {
        const std::uint64_t word = low[k] | std::uint64_t{high[k]} << 32;
        std::memcpy(bits + k * kPerBlock, &word, sizeof word);  // lowest bits first
      }
      for (Index i = 0; i < taken; ++i) {
        const Bits* const own = bits + (i * width - begin) * kPerBlock + left;
        Byte* const start = starts[i];
        for (Index x = 0; x < count; ++x) {
          const void* value = own + x;
          if constexpr (HasTable) value = table + own[x] % kQuantiles * sizeof(Element);
          std::memcpy(start + x * step, value, sizeof(Element));
        }
      }
    }
  }
}

template <class Element>
void spread_first_pixel(const Picture& picture, Index rows, Index columns) {
  for (Index c = 0; c < picture.channels; ++c) {
    Byte* row = picture.data + c * picture.channel_stride;
    Element value;
    std::memcpy(&value, row, sizeof value);
    for (Index y = 0; y < rows; ++y, row += picture.row_stride) {
      for (Index x = 0; x < columns; ++x)
        std::memcpy(row + x * picture.pixel_stride, &value, sizeof value);
    }
  }
}

class NoisePass : public Pass {
 public:
  explicit NoisePass(const PassSpec& spec)
      : axes_(spec), size_(spec.target.size), is_solid_(spec.flag("is_solid")) {
    require(spec.source.type == spec.target.type && spec.target.type != Scalar::other,
            "a bad noise pass");
    rows_ = spec.integer_parameters("rows", 2);
    columns_ = spec.integer_parameters("columns", 2);
    key_ = spec.integer_parameters("key", 2);
    table_ = spec.text("table");
    require(table_.empty() || static_cast<Index>(table_.size()) == kQuantiles * size_,
            "the table has the wrong dtype");
  }

  void run(const Work& work) const override {
    axes_.copy(work.target, work.source);
    size_ == 1   ? run<std::uint8_t>(work)
    : size_ == 2 ? run<std::uint16_t>(work)
    : size_ == 4 ? run<std::uint32_t>(work)
                 : run<std::uint64_t>(work);
  }

  Index effort(Index target_bytes) const override { return 2 * target_bytes; }

 private:
  template <class Element>
  void run(const Work& work) const {
    const Parameters& given = work.parameters;
    const std::uint32_t key[] = {static_cast<std::uint32_t>(given.integer(key_)),
                                 static_cast<std::uint32_t>(given.integer(key_ + 1))};
    axes_.for_each(work, [&](const Picture&, const Picture& to) {
      const Box box{std::max<Index>(given.integer(rows_), 0),
                    std::min(given.integer(rows_ + 1), to.height),
                    std::max<Index>(given.integer(columns_), 0),
                    std::min(given.integer(columns_ + 1), to.width)};
      if (box.top >= box.bottom || box.left >= box.right) return;
      const auto draw = table_.empty() ? cover<Element, false> : cover<Element, true>;
      if (!is_solid_) return draw(to, box, key, table_.data());
      Picture corner = to;
      corner.data += box.top * to.row_stride + box.left * to.pixel_stride;
      draw(corner, {0, 1, 0, 1}, key, table_.data());
      spread_first_pixel<Element>(corner, box.bottom - box.top, box.right - box.left);
    });
  }

  PictureAxes axes_;
  Index size_;
  bool is_solid_;             // the whole box gets the noise of the picture's first pixel
  int rows_, columns_, key_;  // where their parameters start
  std::string table_;
};

[[maybe_unused]] const bool noise_is_registered = register_pass<NoisePass>("noise");

}  // namespace
}  // namespace augpad
