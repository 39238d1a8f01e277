// The tuned warps of volumes, which give the bytes that pixels/volume.h defines. Compiled once per
// instruction set, under the rules at the top of gather_loops.cpp.
#include "loops/warp_field.h"

namespace augpad {
namespace {

// A run of output voxels, and their first taps along x, y and z.
struct VoxelRun {
  alignas(64) int32_t indices[3][kRun], offsets[kRun];
  alignas(64) uint32_t parts[3][kRun];
  bool is_inside, is_outside;  // all of it

  Place place(int k) const {
    return {
        {indices[0][k], parts[0][k]}, {indices[1][k], parts[1][k]}, {indices[2][k], parts[2][k]}};
  }
};

AUGPAD_STAGE void locate(VoxelRun& __restrict run, const Volume& from, const Warp& warp,
                         const Position (&lines)[3], Index row, Index column) {
  if (warp.kind == MapKind::field) {
    const FieldMap& map = warp.field;
    const int unshifted[] = {map.left + static_cast<int>(column), map.top + static_cast<int>(row),
                             map.slice};
    locate_shifted<1>(run.indices[0], run.parts[0], map, 0, unshifted[0], warp.taps, row, column);
    for (int axis = 1; axis < 3; ++axis)
      locate_shifted<0>(run.indices[axis], run.parts[axis], map, axis, unshifted[axis], warp.taps,
                        row, column);
  }
  for (int axis = 0; axis < 3 && warp.kind == MapKind::affine; ++axis) {
    const Index step = lines[axis].per_column;
    Index at = lines[axis](row, column);
    for (int k = 0; k < kRun; ++k, at += step)
      run.indices[axis][k] = whole(at), run.parts[axis][k] = static_cast<uint32_t>(at);
  }
  const int32_t taps = warp.taps, is_constant = warp.mode == Mode::constant;
  const auto width = static_cast<int32_t>(from.width), height = static_cast<int32_t>(from.height),
             depth = static_cast<int32_t>(from.depth);
  const auto across = static_cast<uint32_t>(from.pixel_stride),
             down = static_cast<uint32_t>(from.row_stride),
             deep = static_cast<uint32_t>(from.slice_stride);
  int32_t any_reaches_out = 0, all_miss = -is_constant;
  for (int k = 0; k < kRun; ++k) {  // each test is a sign
    const int32_t x = run.indices[0][k], y = run.indices[1][k], z = run.indices[2][k];
    const int32_t reaches_out =
        x | y | z | (width - taps - x) | (height - taps - y) | (depth - taps - z);
    const int32_t misses = ((x + taps - 1) | (y + taps - 1) | (z + taps - 1) | (width - 1 - x) |
                            (height - 1 - y) | (depth - 1 - z)) &
                           -is_constant;
    const auto offset = static_cast<int32_t>(x * across + y * down + z * deep);
    run.offsets[k] = reaches_out >= 0 ? offset : misses < 0 ? kOutside : kAtEdge;
    any_reaches_out |= reaches_out, all_miss &= misses;
  }
  run.is_inside = any_reaches_out >= 0, run.is_outside = all_miss < 0;
}

// These two make one channel of a run, but for its voxels at an edge.
template <class T>
AUGPAD_STAGE void nearest(Byte* __restrict to, const Volume& from, const Byte* fill,
                          const VoxelRun& run) {
  run.is_inside ? fetch<sizeof(T), sizeof(T)>(to, from.data, run.offsets)
                : fetch_or_fill<sizeof(T), sizeof(T)>(to, from.data, run.offsets, fill);
}

// For a source whose rows are dense, so that one load takes both taps along x.
template <class T>
AUGPAD_STAGE void trilinear(Byte* __restrict to, const Volume& from, const Byte* fill,
                            const VoxelRun& run) {
  constexpr int kPair = 2 * sizeof(T);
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
  from.type = Type, from.channels = 1, sampler.item_size = sizeof(T);  // known as it is compiled
  for (int k = 0; k < kRun; ++k) {
    if (run.offsets[k] == kAtEdge)
      sample_voxel<Type == Scalar::other ? 1 : 2>(to + k * sizeof(T), 0, from, sampler,
                                                  run.place(k));
  }
}

template <class T, Scalar Type = Scalar::other>
bool warp_with(const Volume& from, const Picture& to, const Warp& warp) {
  const Position lines[] = {
      {warp.affine.x, warp.taps}, {warp.affine.y, warp.taps}, {warp.affine.z, warp.taps}};
  const Index columns = to.width < kRun ? to.width : kRun;
  const bool is_direct = columns == kRun && to.pixel_stride == sizeof(T);
  VoxelRun run;
  for (Index row = 0; row < to.height; ++row) {
    for (Index start = 0; start < to.width; start += kRun) {
      const Index column = start + columns <= to.width ? start : to.width - columns;  // may overlap
      locate(run, from, warp, lines, row, column);
      Volume channel = from;
      Sampler sampler = warp;
      for (Index c = 0; c < to.channels;
           ++c, channel.data += from.channel_stride, sampler.fill += sizeof(T)) {
        Byte* const place =
            to.data + row * to.row_stride + column * to.pixel_stride + c * to.channel_stride;
        Byte spare[kRun * sizeof(T)], *const made = is_direct ? place : spare;
        if (run.is_outside) {
          fill_run<sizeof(T)>(made, sampler.fill);
        } else {
          if constexpr (Type == Scalar::other) nearest<T>(made, channel, sampler.fill, run);
          if constexpr (Type != Scalar::other) trilinear<T>(made, channel, sampler.fill, run);
          if (!run.is_inside) at_edges<T, Type>(made, channel, sampler, run);
        }
        for (Index k = 0; !is_direct && k < columns; ++k)
          std::memcpy(place + k * to.pixel_stride, spare + k * sizeof(T), sizeof(T));
      }
    }
  }
  return true;
}

bool warp_slice(const Volume& from, const Picture& to, const Warp& warp) {
  const Index size = warp.item_size;
  if (warp.taps == 1) {
    return size == 1   ? warp_with<std::uint8_t>(from, to, warp)
           : size == 2 ? warp_with<std::uint16_t>(from, to, warp)
           : size == 4 ? warp_with<std::uint32_t>(from, to, warp)
                       : size == 8 && warp_with<std::uint64_t>(from, to, warp);
  }
  if (warp.taps != 2 || from.pixel_stride != size) return false;
  return from.type == Scalar::float32 ? warp_with<float, Scalar::float32>(from, to, warp)
         : from.type == Scalar::int16 ? warp_with<std::int16_t, Scalar::int16>(from, to, warp)
         : from.type == Scalar::uint16
             ? warp_with<std::uint16_t, Scalar::uint16>(from, to, warp)
             : from.type == Scalar::uint8 && warp_with<Byte, Scalar::uint8>(from, to, warp);
}

}  // namespace

const VolumeLoops AUGPAD_LEVEL::volume_loops{warp_slice};

}  // namespace augpad
