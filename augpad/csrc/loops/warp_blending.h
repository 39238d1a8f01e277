// The bilinear and bicubic samplers of the tuned warps.
#pragma once

#include <type_traits>

#include "loops/lane.h"
#include "loops/warp_runs.h"
#include "loops/warp_wide.h"
#include "loops/warp_widest.h"

namespace augpad {
namespace {  // each instruction set needs its own copy

constexpr int power_of_two_from(int n) { return n <= 1 ? 1 : 2 * power_of_two_from((n + 1) / 2); }

// Blends `Count` channels of type T, whose pixels are `Step` elements apart in a dense source.
template <class T, int Taps, int Count = 1, int Step = Count>
struct Blending {
  static constexpr bool kFloats = std::is_same_v<T, float>;
  static constexpr int kTaps = Taps, kSize = Count * sizeof(T), kStep = Step * sizeof(T);
  static constexpr int kMade = power_of_two_from(kSize);  // a pixel's bytes, as it is blended
  // A row of one pixel's taps is fetched in one piece, and that may take a few bytes more.
  static constexpr int kSlot = power_of_two_from(Taps * kStep);
  static constexpr int kReach = (kSlot - kSize + kStep - 1) / kStep + 1;

#if defined(__AVX2__)
  static constexpr bool kIsWide = Taps == 2 && (kFloats || Count > 1);  // see warp_wide.h
#elif defined(AUGPAD_X86) || defined(__aarch64__) || defined(_M_ARM64)
  static constexpr bool kIsWide = Taps == 2 && !kFloats && Count > 1;
#else
  static constexpr bool kIsWide = false;  // shuffles in plain C++ are slow
#endif
  // Whether the plain blend reads a pixel at a time, and so gains nothing from collected taps.
  static constexpr bool kBlendsInPlace = !kIsWide && kFloats && Count > 1;

  // Integers are shifted out of whole words, which vectorises better than narrow loads.
  using Word =
      std::conditional_t<kFloats, float, std::conditional_t<kSlot == 2, std::uint16_t, uint32_t>>;
  using Slots = Byte[Taps][kRun][kSlot];

  static auto element(const Byte* slot, int i) {
    Word words[1];
    std::memcpy(words, slot + i * sizeof(T) / sizeof(Word) * sizeof(Word), sizeof words);
    if constexpr (kFloats) {
      return words[0];
    } else {
      constexpr int kPerWord = sizeof(Word) / sizeof(T), kBits = 8 * sizeof(T);
      const uint32_t word = words[0] >> i % kPerWord * kBits;
      if constexpr (std::is_signed_v<T>) {
        return static_cast<int32_t>(word << (32 - kBits)) >> (32 - kBits);
      } else {
        return static_cast<int32_t>(word & ((1u << kBits) - 1));
      }
    }
  }

  // `blend` of `tap(0)`, `tap(1)` and so on.
  template <class Blend, class Tap>
  static float over_taps(Blend blend, Tap tap, float fraction) {
    if constexpr (Taps == 2) {
      return blend({tap(0), tap(1)}, fraction);
    } else {
      return blend({tap(0), tap(1), tap(2), tap(3)}, fraction);
    }
  }

  template <bool Finite = true, class SlotOf>
  static float blended(SlotOf slot, int channel, float x, float y) {
    const auto blend = [](const float (&taps)[Taps], float fraction) {
      return Finite ? blend_taps(taps, fraction) : blend_any_taps(taps, fraction);
    };
    const auto row = [&](int v) {
      return over_taps(
          blend, [&](int u) { return static_cast<float>(element(slot(v), u * Step + channel)); },
          x);
    };
    return over_taps(blend, row, y);
  }

  // Rounds to nearest, ties to even, and gives T's bits.
  static uint32_t rounded(float value) {
    constexpr float kShift = 0x1.8p23f;  // beside this, a float's last bit is worth 1
    int32_t whole = bit_cast<int32_t>(value + kShift) - bit_cast<int32_t>(kShift);
    if constexpr (Taps == 4) {
      constexpr int32_t kLow = std::numeric_limits<T>::min(), kHigh = std::numeric_limits<T>::max();
      whole = whole < kLow ? kLow : whole;
      whole = whole > kHigh ? kHigh : whole;
    }
    return static_cast<uint32_t>(whole);
  }

  // Collects the taps of a run that is not outside.
  AUGPAD_STAGE static void fetch_taps(Slots& slots, const Source<Taps>& source,
                                      const Byte* fill_slot, const LocatedRun<Taps>& run) {
    const Source<Taps> from = source;
    const int32_t* const offsets = run.offsets[0][0];
    const bool whole_slots = from.pixel_stride == kStep && run.place != Reach::folded;
    for (int i = 0; kSlot != Taps * kSize && !whole_slots && i < Taps * kRun * kSlot; i += kLane) {
      store(reinterpret_cast<Byte*>(slots) + i, Lane{});
    }
    for (int v = 0; v < Taps; ++v) {
      Byte* const to = reinterpret_cast<Byte*>(slots[v]);
      const Index down = v * from.row_stride;
      if (whole_slots && run.place == Reach::inside) {
        fetch<kSlot, kSlot>(to, from.data + run.origin + down, offsets);
      } else if (whole_slots) {
        fetch_or_fill<kSlot, kSlot>(to, from.data + down, offsets, fill_slot);
      }
      for (int u = 0; !whole_slots && u < Taps; ++u) {
        const Index tap = down + u * from.pixel_stride;
        if (run.place == Reach::folded) {
          fetch<kSize, kSlot>(to + u * kStep, from.data, run.offsets[v][u]);
        } else if (run.place == Reach::inside) {
          fetch<kSize, kSlot>(to + u * kStep, from.data + run.origin + tap, offsets);
        } else {
          fetch_or_fill<kSize, kSlot>(to + u * kStep, from.data + tap, offsets, from.fill);
        }
      }
    }
    if (run.place != Reach::filled_in_part) return;
    int edges[kRun], count = 0;
    for (int k = 0; k < kRun; ++k) edges[count] = k, count += offsets[k] == kAtEdge;
    while (count--) {
      const int k = edges[count], x = run.columns[k], y = run.rows[k];
      for (int v = 0; v < Taps; ++v) {
        for (int u = 0; u < Taps; ++u) {
          if (!(from.xs.has(x + u) & from.ys.has(y + v))) continue;
          std::memcpy(slots[v][k] + u * kStep,
                      from.data + from.xs.offset(x + u) + from.ys.offset(y + v), kSize);
        }
      }
    }
  }

  // `slot(v, k)` gives the address of row v of pixel k's taps. False if the run is still to be
  // made.
  template <class SlotOf>
  static bool blend_wide([[maybe_unused]] Byte* to, [[maybe_unused]] SlotOf slot,
                         [[maybe_unused]] const LocatedRun<Taps>& run) {
#if defined(__AVX2__)
    if constexpr (kIsWide && kFloats) return blend_floats<Count>(to, slot, run);
#endif
    if constexpr (kIsWide && !kFloats) blend_packed_bytes<Count, Step>(to, slot, run);
    return kIsWide;
  }

  template <class SlotOf>
  AUGPAD_STAGE static void blend_run(Byte* __restrict to, SlotOf slot,
                                     const LocatedRun<Taps>& run) {
    if (blend_wide(to, slot, run)) return;
    const auto pixel = [&](int k) { return [&slot, k](int v) { return slot(v, k); }; };
    if constexpr (kFloats) {
      constexpr int kValues = kMade / sizeof(float);
      float across[kRun], down[kRun];
      for (int k = 0; k < kRun; ++k)
        across[k] = fraction_of(run.x_parts[k]), down[k] = fraction_of(run.y_parts[k]);
      // With several channels, `volatile` has the compiler vectorise over those.
      std::conditional_t<Count == 1, const float, const volatile float>*xs = across, *ys = down;
      float values[kRun * kValues];
      for (int k = 0; k < kRun; ++k) {
        const float x = xs[k], y = ys[k];
        for (int c = 0; c < kValues; ++c) values[k * kValues + c] = blended(pixel(k), c, x, y);
      }
      int32_t nans = 0;
      for (const float value : values) nans |= -static_cast<int32_t>(value != value);
      for (int i = 0; nans != 0 && i < kRun * kValues; ++i) {
        const int k = i / kValues;
        values[i] = blended<false>(pixel(k), i % kValues, xs[k], ys[k]);
      }
      write(to, reinterpret_cast<const Byte*>(values));
    } else {
      std::conditional_t<Count == 1, T, uint32_t> values[kRun];
      for (int k = 0; k < kRun; ++k) {
        const auto channel = [&](int c) -> uint32_t {
          if (c >= Count) return 0;
          const uint32_t x = run.x_parts[k], y = run.y_parts[k];
          if constexpr (Taps == 2 && sizeof(T) == 1) {
            const auto tap = [&](int v, int u) { return element(slot(v, k), u * Step + c); };
            return static_cast<uint32_t>(blend_bytes(tap, x, y)) << 8 * c;
          } else {
            return rounded(blended(pixel(k), c, fraction_of(x), fraction_of(y))) << 8 * c;
          }
        };
        values[k] = channel(0) | channel(1) | channel(2) | channel(3);
      }
      write(to, reinterpret_cast<const Byte*>(values));
    }
  }

  // Three channels were made as four. Each store's spare bytes are overwritten by the next.
  static void write(Byte* __restrict to, const Byte* made) {
    if (Count != 3) return void(std::memcpy(to, made, kRun * kSize));
    const auto lane = [&](int i) {
      return kFloats ? load(made + i * kLane) : look_up(load(made + i * kLane), load(kThreeOfFour));
    };
    constexpr int kLast = kRun * kMade / kLane - 1;
    for (int i = 0; i < kLast; ++i) store(to + 12 * i, lane(i));
    const Lane last = lane(kLast);
    std::memcpy(to + 12 * kLast, &last, 12);
  }

  // All in one function, so that a wide blend's constants stay in registers from run to run.
  // Returns a bit for each run that it has made.
  AUGPAD_STAGE static unsigned blend_in_place(Byte* to, Index stride, const Source<Taps>& from,
                                              const LocatedRun<Taps>* runs, int count) {
    unsigned made = 0;
    const Byte* const data = from.data;
    const Index down = from.row_stride;
    for (int r = 0; r < count; ++r, to += stride) {
      const LocatedRun<Taps>& run = runs[r];
      if (run.place != Reach::inside) continue;
      const Byte* rows[Taps];
      for (int v = 0; v < Taps; ++v) rows[v] = data + run.origin + v * down;
      const auto slot = [&](int v, int k) { return rows[v] + run.offsets[0][0][k]; };
      made |= unsigned{blend_wide(to, slot, run)} << r;
    }
    return made;
  }

  static void sample(Byte* to, Index stride, const Source<Taps> from, const LocatedRun<Taps>* runs,
                     int count) {
    const bool is_dense = from.pixel_stride == kStep;
    const unsigned made = kIsWide && is_dense ? blend_in_place(to, stride, from, runs, count) : 0;
    if (made + 1 == 1u << count) return;
    alignas(64) Slots slots[kBand<Taps>];
    Byte fill_slot[kSlot] = {};
    for (int u = 0; u < Taps; ++u) std::memcpy(fill_slot + u * kStep, from.fill, kSize);
    const auto in_place = [&](int r) {
      return kBlendsInPlace && runs[r].place == Reach::inside && is_dense;
    };
    for (int r = 0; r < count; ++r) {
      if (runs[r].place != Reach::outside && !in_place(r) && !(made >> r & 1))
        fetch_taps(slots[r], from, fill_slot, runs[r]);
    }
    for (int r = 0; r < count; ++r, to += stride) {
      const LocatedRun<Taps>& run = runs[r];
      if (made >> r & 1) continue;
      if (run.place == Reach::outside) {
        fill_run<kSize>(to, from.fill);
      } else if (!in_place(r)) {
        blend_run(to, [taps = slots[r]](int v, int k) { return taps[v][k]; }, run);
      } else if constexpr (kBlendsInPlace) {
        const auto slot = [data = from.data + run.origin, down = from.row_stride,
                           offsets = run.offsets[0][0]](int v, int k) {
          return data + v * down + offsets[k];
        };
        blend_run(to, slot, run);
      }
    }
  }
};

}  // namespace
}  // namespace augpad
