// The tuned warps of volumes, which give the bytes that pixels/volume.h defines. Compiled once per
// instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/warp_field.h"
#include "loops/warp_widest.h"

namespace augpad {
namespace {

// A run of output voxels, and their first taps along x, y and z.
struct VoxelRun {
  alignas(64) int32_t indices[3][kRun], offsets[kRun];
  alignas(64) uint32_t parts[3][kRun];
  bool is_inside, is_outside;  // all of it

  // Nearest has no fractions.
  template <int Taps>
  Place place(int k) const {
    const auto tap = [&](int i) { return Tap{indices[i][k], Taps > 1 ? parts[i][k] : 0}; };
    return {tap(0), tap(1), tap(2)};
  }
};

// Runs, one under the other, that go through the stages together. A call for each would cost as
// much as its work.
constexpr int kRuns = 8;

// For a run whose indices are known, and may be anywhere. Returns a negative number if a tap is
// outside.
template <int Taps>
inline int32_t find_offsets(VoxelRun& __restrict run, const Axis<Taps> (&axes)[3], Mode mode) {
  const int32_t may_miss = -int32_t{mode == Mode::constant};
  int32_t any_reaches_out = 0;
  for (int k = 0; k < kRun; ++k) {
    int32_t reaches_out = 0, touches = may_miss;
    for (int i = 0; i < 3; ++i) {
      reaches_out |= axes[i].room(run.indices[i][k], Taps);
      touches &= -int32_t{axes[i].touches(run.indices[i][k])};
    }
    int32_t offset = 0;
    for (int i = 0; i < 3; ++i) offset += axes[i].offset(run.indices[i][k] & ~(reaches_out >> 31));
    run.offsets[k] = reaches_out >= 0 ? offset : kAtEdge + (may_miss & ~touches);
    any_reaches_out |= reaches_out;
  }
  return any_reaches_out;
}

template <int Taps>
AUGPAD_STAGE void locate_turned(VoxelRun* __restrict runs, int count, const Axis<Taps> (&axes)[3],
                                Mode mode, Index row, Index column) {
  for (int r = 0; r < count; ++r) {
    VoxelRun& run = runs[r];
    const auto& [xs, ys, zs] = axes;
    const Index at[] = {xs.position(row + r, column), ys.position(row + r, column),
                        zs.position(row + r, column)};
    run.is_inside = xs.holds(at[0], Taps) & ys.holds(at[1], Taps) & zs.holds(at[2], Taps);
    run.is_outside =
        (mode == Mode::constant) & (xs.misses(at[0]) | ys.misses(at[1]) | zs.misses(at[2]));
    if (run.is_outside) continue;
    for (int i = 0; i < 3; ++i) {
      for (int k = 0; Taps > 1 && k < kRun; ++k) run.parts[i][k] = axes[i].part(at[i], k);
    }
    if (run.is_inside) {
      const int32_t origin =
          xs.offset(whole(at[0])) + ys.offset(whole(at[1])) + zs.offset(whole(at[2]));
      const auto step = [&](int i, int k) {
        return static_cast<uint32_t>(axes[i].least_step(k)) + axes[i].carried_step(at[i], k);
      };
      for (int k = 0; k < kRun; ++k)
        run.offsets[k] = static_cast<int32_t>(origin + step(0, k) + step(1, k) + step(2, k));
      continue;
    }
    for (int i = 0; i < 3; ++i) {
      for (int k = 0; k < kRun; ++k) run.indices[i][k] = axes[i].index(at[i], k);
    }
    find_offsets(run, axes, mode);
  }
}

template <int Taps>
AUGPAD_STAGE void locate_distorted(VoxelRun* __restrict runs, int count, const FieldMap& given,
                                   const Axis<Taps> (&axes)[3], Mode mode, Index row,
                                   Index column) {
  const FieldMap map = given;
  for (int r = 0; r < count; ++r, ++row) {
    VoxelRun& run = runs[r];
    locate_shifted<1>(run.indices[0], run.parts[0], map, 0, map.left + static_cast<int>(column),
                      Taps, row, column);
    locate_shifted<0>(run.indices[1], run.parts[1], map, 1, map.top + static_cast<int>(row), Taps,
                      row, column);
    locate_shifted<0>(run.indices[2], run.parts[2], map, 2, map.slice, Taps, row, column);
    run.is_inside = find_offsets(run, axes, mode) >= 0, run.is_outside = false;
  }
}

// These two make one channel of a run, but for its voxels at an edge.
template <class T>
inline void nearest(Byte* __restrict to, const Volume& from, const Byte* fill,
                    const VoxelRun& run) {
  run.is_inside ? fetch<sizeof(T), sizeof(T)>(to, from.data, run.offsets)
                : fetch_or_fill<sizeof(T), sizeof(T)>(to, from.data, run.offsets, fill);
}

// For a source whose rows are dense, so that one load takes both taps along x.
template <class T>
inline void trilinear(Byte* __restrict to, const Volume& from, const Byte* fill,
                      const VoxelRun& run) {
  constexpr int kPair = 2 * sizeof(T);
#if defined(__AVX512F__)
  if (sizeof(T) == 4 && blend_float_voxels(to, from, read_element<T>(fill), run.offsets, run.parts))
    return;
#endif
  alignas(64) T pairs[4][kRun][2], fills[2] = {read_element<T>(fill), read_element<T>(fill)};
  for (int i = 0; i < 4; ++i) {
    const Byte* const first = from.data + i / 2 * from.slice_stride + i % 2 * from.row_stride;
    Byte* const own = reinterpret_cast<Byte*>(pairs[i]);
    run.is_inside
        ? fetch<kPair, kPair>(own, first, run.offsets)
        : fetch_or_fill<kPair, kPair>(own, first, run.offsets, reinterpret_cast<Byte*>(fills));
  }
  const auto blended = [&](auto blend, int k) {
    const auto row = [&](int i) {
      return blend({static_cast<float>(pairs[i][k][0]), static_cast<float>(pairs[i][k][1])},
                   fraction_of(run.parts[0][k]));
    };
    const auto slice = [&](int i) {
      return blend({row(i), row(i + 1)}, fraction_of(run.parts[1][k]));
    };
    return blend({slice(0), slice(2)}, fraction_of(run.parts[2][k]));
  };
  T values[kRun];
  int32_t nans = 0;
  for (int k = 0; k < kRun; ++k) {
    const float value =
        blended([](const float (&taps)[2], float x) { return blend_taps(taps, x); }, k);
    if constexpr (sizeof(T) == 4) {
      values[k] = value, nans |= -static_cast<int32_t>(value != value);
    } else {  // beside this number, a float's last bit is worth 1
      values[k] = static_cast<T>(bit_cast<int32_t>(value + 0x1.8p23f));
    }
  }
  for (int k = 0; sizeof(T) == 4 && nans != 0 && k < kRun; ++k)
    values[k] = static_cast<T>(
        blended([](const float (&taps)[2], float x) { return blend_any_taps(taps, x); }, k));
  std::memcpy(to, values, sizeof values);
}

// `Type` is `other` for nearest, which moves any.
template <class T, Scalar Type>
AUGPAD_STAGE void at_edges(Byte* to, Volume from, Sampler sampler, const VoxelRun& run) {
  constexpr int kTaps = Type == Scalar::other ? 1 : 2;
  from.type = Type, from.channels = 1, sampler.item_size = sizeof(T);  // known as it is compiled
  int edges[kRun], count = 0;
  for (int k = 0; k < kRun; ++k) edges[count] = k, count += run.offsets[k] == kAtEdge;
  while (count--) {
    const int k = edges[count];
    sample_voxel<kTaps>(to + k * sizeof(T), 0, from, sampler, run.place<kTaps>(k));
  }
}

// Makes one channel of `count` runs, `stride` bytes apart.
template <class T, Scalar Type>
AUGPAD_STAGE void sample_band(Byte* to, Index stride, const Volume from, const Sampler& sampler,
                              const VoxelRun* runs, int count) {
  for (const VoxelRun* run = runs; run < runs + count; ++run, to += stride) {
    if (run->is_outside) {
      fill_run<sizeof(T)>(to, sampler.fill);
      continue;
    }
    // Later slices of the output mostly read later ones of the source, which are not in the cache.
    for (int k = static_cast<int>(run - runs) % 4; run->is_inside && k < kRun; k += 4)
      prefetch_at(from.data, run->offsets[k] + 3 * from.slice_stride);
    if constexpr (Type == Scalar::other) nearest<T>(to, from, sampler.fill, *run);
    if constexpr (Type != Scalar::other) trilinear<T>(to, from, sampler.fill, *run);
    const bool may_have_edges = Type != Scalar::other || sampler.mode != Mode::constant;
    if (!run->is_inside && may_have_edges) at_edges<T, Type>(to, from, sampler, *run);
  }
}

template <class T, Scalar Type = Scalar::other>
bool warp_with(const Volume& from, const Picture& to, const Warp& warp, Index first, Index last) {
  const Index columns = to.width < kRun ? to.width : kRun;
  const Axis<Type == Scalar::other ? 1 : 2> axes[] = {
      {warp.affine.x, from.width, from.pixel_stride, Mode::constant},
      {warp.affine.y, from.height, from.row_stride, Mode::constant},
      {warp.affine.z, from.depth, from.slice_stride, Mode::constant}};
  VoxelRun runs[kRuns];
  for (Index row = first; row < last; row += kRuns) {
    const int count = static_cast<int>(last - row < kRuns ? last - row : kRuns);
    for (Index start = 0; start < to.width; start += kRun) {
      const Index column = start + columns <= to.width ? start : to.width - columns;  // may overlap
      warp.kind == MapKind::field
          ? locate_distorted(runs, count, warp.field, axes, warp.mode, row, column)
          : locate_turned(runs, count, axes, warp.mode, row, column);
      Volume channel = from;
      Sampler sampler = warp;
      Byte* corner = to.data + row * to.row_stride + column * to.pixel_stride;
      for (Index c = 0; c < to.channels; ++c) {
        if (columns == kRun && to.pixel_stride == sizeof(T)) {
          sample_band<T, Type>(corner, to.row_stride, channel, sampler, runs, count);
        } else {
          T spare[kRuns][kRun];
          sample_band<T, Type>(reinterpret_cast<Byte*>(spare), sizeof spare[0], channel, sampler,
                               runs, count);
          for (int r = 0; r < count; ++r) {
            for (Index k = 0; k < columns; ++k)
              write_element(corner + r * to.row_stride + k * to.pixel_stride, spare[r][k]);
          }
        }
        channel.data += from.channel_stride, sampler.fill += sizeof(T), corner += to.channel_stride;
      }
    }
  }
  return true;
}

bool warp_slice(const Volume& from, const Picture& to, const Warp& warp, Index first, Index last) {
  const Index size = warp.item_size;
  if (warp.taps == 1) {
    return size == 1   ? warp_with<std::uint8_t>(from, to, warp, first, last)
           : size == 2 ? warp_with<std::uint16_t>(from, to, warp, first, last)
           : size == 4 ? warp_with<std::uint32_t>(from, to, warp, first, last)
                       : size == 8 && warp_with<std::uint64_t>(from, to, warp, first, last);
  }
  if (warp.taps != 2 || from.pixel_stride != size) return false;
  return from.type == Scalar::float32
             ? warp_with<float, Scalar::float32>(from, to, warp, first, last)
         : from.type == Scalar::int16
             ? warp_with<std::int16_t, Scalar::int16>(from, to, warp, first, last)
         : from.type == Scalar::uint16
             ? warp_with<std::uint16_t, Scalar::uint16>(from, to, warp, first, last)
             : from.type == Scalar::uint8 &&
                   warp_with<Byte, Scalar::uint8>(from, to, warp, first, last);
}

}  // namespace

const VolumeLoops AUGPAD_LEVEL::volume_loops{warp_slice};

}  // namespace augpad
