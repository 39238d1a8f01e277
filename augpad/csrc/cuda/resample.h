// Resizes, with the arithmetic of pixels/resample.h. It mirrors ops/_resample.py.
#pragma once

#include "cuda/frames.h"
#include "pixels/resample.h"

namespace augpad {

using resampling::AxisScaling, resampling::Filter, resampling::NearestRule, resampling::Turns;

AUGPAD_PIXEL AxisScaling scaling_of(const Indices<5>& given) {
  return {given[0], given[1], given[2], given[3], given[4]};
}

template <NearestRule Rule>
AUGPAD_PIXEL Index nearest_by(const AxisScaling& axis, Index output) {
  if constexpr (Rule == NearestRule::centre) {
    return nearest_index(axis, output);
  } else {
    const float place = static_cast<float>(axis.start + axis.step * output) +
                        (Rule == NearestRule::torch_exact ? 0.5f : 0.f);
    const float pace = static_cast<float>(axis.length) / static_cast<float>(axis.resized);
    return axis.first + least(static_cast<Index>(place * pace), axis.length - 1);
  }
}

// The source pixels that one output blends along one axis. Its weights follow it in memory.
template <class Weight>
struct Run {
  Index first, nearest, stride;  // in bytes of the source
  int count;

  Weight* weights() { return reinterpret_cast<Weight*>(this + 1); }
  const Weight* weights() const { return reinterpret_cast<const Weight*>(this + 1); }
};

template <Filter Kind, class Weight>
AUGPAD_PIXEL void weigh(Run<Weight>& run, const AxisScaling axis, Index stride, Index output,
                        bool antialias) {
  const resampling::Reach reach = reach_of(axis, Kind, antialias);
  const Index m = axis.resized, centre = (2 * (axis.start + axis.step * output) + 1) * axis.length;
  const Index first = most(centre - reach.before + m - 1, 0) / (2 * m);
  const Index count = least((centre + reach.after + m) / (2 * m), axis.length) - first;
  run = {(axis.first + first) * stride, nearest_index(axis, output) * stride, stride,
         static_cast<int>(count)};
  const double unit = static_cast<double>(reach.unit), inverse_unit = 1 / unit;
  const auto value = [&](Index tap) {
    const double distance = fabs(static_cast<double>((2 * (first + tap) + 1) * m - centre));
    return resampling::filter_at<Kind>(distance, unit, inverse_unit);
  };
  constexpr bool kIsFixed = sizeof(Weight) == 2;
  double total = 0, sum = 0, done = 0;
#pragma unroll 1
  for (Index tap = 0; tap < count; ++tap) total += value(tap);
  const double scale = (kIsFixed ? 1 << resampling::kWeightBits : 1) / total;
#pragma unroll 1
  for (Index tap = 0; tap < count; ++tap) {
    // Integers are the steps of the rounded running sum, so that they add up exactly.
    const double next = kIsFixed ? rint((sum += value(tap)) * scale) : value(tap) * scale;
    run.weights()[tap] = static_cast<Weight>(next - done);
    if (kIsFixed) done = next;
  }
}

// `value(address)` gives what stands for the pixel there. `from` is at index 0 of the run's axis.
template <class Value>
AUGPAD_PIXEL int blend_run(const Run<short>& run, const Byte* from, Value value) {
  const Index stride = run.stride;
  int sum = 0;
  from += run.first;
#pragma unroll 1
  for (int tap = 0; tap < run.count; ++tap) sum += value(from + tap * stride) * run.weights()[tap];
  return sum;
}

template <class Real, class Value>
AUGPAD_PIXEL Real blend_run(const Run<Real>& run, const Byte* from, Value value) {
  const Real nearest = value(from + run.nearest), anchor = nearest - nearest == 0 ? nearest : 0;
  const Index stride = run.stride;
  Real sum = 0;
  from += run.first;
#pragma unroll 1
  for (int tap = 0; tap < run.count; ++tap)
    sum += (value(from + tap * stride) - anchor) * run.weights()[tap];
  return anchor + sum;
}

// In fixed point. Where the axes take turns, each turn also keeps the other axis with a weight
// of 1.
template <Turns Order>
AUGPAD_PIXEL float blend_fixed(const Run<short>& rows, const Run<short>& columns, const Byte* from,
                               bool is_height_first) {
  using resampling::kFractionBits, resampling::kWeightBits;
  constexpr int kDropped = kWeightBits - kFractionBits, kOne = 1 << kWeightBits;
  const auto down = [&](const Byte* top, auto value) {
    return (blend_run(rows, top, value) + (1 << (kDropped - 1))) >> kDropped;
  };
  const auto level = [](int sum) {
    const float nearest = rint(static_cast<float>(sum) / (kOne << kFractionBits));
    return static_cast<int>(nearest < 0 ? 0 : nearest > 255 ? 255 : nearest);
  };
  if (Order != Turns::none && !is_height_first) {
    const auto row = [&](const Byte* left) {
      return level(blend_run(columns, left, [](const Byte* at) { return *at << kFractionBits; }));
    };
    return level(down(from, row) * kOne);
  }
  return level(blend_run(columns, from, [&](const Byte* top) {
    const int column = down(top, [](const Byte* at) -> int { return *at; });
    return Order == Turns::none ? column : level(column * kOne) << kFractionBits;
  }));
}

// Writes an element of the source's type, which it may convert.
template <class Pass>
AUGPAD_PIXEL void write_resized(const Pass& pass, Byte* to, const Byte* element, Index channel) {
  if constexpr (decltype(pass.shift)::size == 0) {
    copy_element(to, element, Pass::to_size);
  } else {
    const float value = read_real<float>(element, Pass::from);
    const float shifted = value - pass.shift.template at<float>(channel);
    write_real(to, Pass::to, shifted * pass.scale.template at<float>(channel));
  }
}

template <class Pass>
AUGPAD_PIXEL void take_nearest(const Pass& pass, const Picture& from, const Picture& to,
                               Team team) {
  for_each_pixel(to.height, to.width, team, [&](Index row, Index column) {
    const Index y = nearest_by<Pass::nearest_rule>(scaling_of(pass.H), row);
    const Index x = nearest_by<Pass::nearest_rule>(scaling_of(pass.W), column);
    for (Index c = 0; c < to.channels; ++c)
      write_resized(pass, element_at(to, row, column, c), element_at(from, y, x, c), c);
  });
}

// For each tile, the block first weighs its rows and columns, and the slice of a volume.
template <class Weight, class Pass>
AUGPAD_PIXEL void blend_picture(const Pass& pass, const Picture& from, const Picture& to, Team team,
                                const AxisScaling& depth, Index slice, Index slice_stride) {
  const AxisScaling down = scaling_of(pass.H), across = scaling_of(pass.W);
  const auto bytes_for = [](const AxisScaling& axis) {
    const Index taps = count_taps(axis, Pass::filter, Pass::antialias);
    return static_cast<int>(sizeof(Run<Weight>) + parts(taps * sizeof(Weight), 8) * 8);
  };
  const int pitch = most(most(bytes_for(down), bytes_for(across)), bytes_for(depth));
  const int side = least((Workspace::kBytes / pitch - 1) / 2, 32);
  const Index lost_rows = down.length - down.resized;
  const bool is_height_first = Pass::turns == Turns::cheaper_first && lost_rows > 0 &&
                               lost_rows > 2 * (across.length - across.resized);

  for_each_tile(to, side, side, team, [&](Index top, Index left, int rows, int columns) {
    Byte* const memory = Workspace::claim<Byte>();
    const auto run = [=](int i) -> Run<Weight>& {
      return *reinterpret_cast<Run<Weight>*>(memory + i * pitch);
    };
    const int own = threadIdx.x;
    const auto weigh_own = [&](const AxisScaling& axis, Index stride, Index output) {
      weigh<Pass::filter>(run(own), axis, stride, output, Pass::antialias);
    };
    if (own < rows) {
      weigh_own(down, from.row_stride, top + own);
    } else if (own < rows + columns) {
      weigh_own(across, from.pixel_stride, left + own - rows);
    } else if (Pass::d_axis >= 0 && own == rows + columns) {
      weigh_own(depth, slice_stride, slice);
    }
    __syncthreads();
    for_each_pixel(rows, columns, alone(), [&](Index row, Index column) {
      const Run<Weight>&ys = run(row), &xs = run(rows + column);
#pragma unroll 1
      for (Index c = 0; c < to.channels; ++c) {
        alignas(8) Byte element[8];
        const Byte* const plane = from.data + c * from.channel_stride;
        if constexpr (sizeof(Weight) == 2) {
          write_real(element, Pass::from, blend_fixed<Pass::turns>(ys, xs, plane, is_height_first));
        } else {
          const auto read = [](const Byte* at) { return read_real<Weight>(at, Pass::from); };
          const auto deep = [&](const Byte* front) {
            return Pass::d_axis < 0 ? read(front) : blend_run(run(rows + columns), front, read);
          };
          const auto line = [&](const Byte* top) { return blend_run(ys, top, deep); };
          write_real(element, Pass::from, blend_run(xs, plane, line));
        }
        write_resized(pass, element_at(to, top + row, left + column, c), element, c);
      }
    });
  });
}

template <class Pass, int From, int To>
AUGPAD_PIXEL void resample_pass(const Pass& pass, const Work<From, To>& work) {
  Strided<To> source{work.source.data, {}, {}};  // with the target's axes
#pragma unroll
  for (int axis = 0; axis < To; ++axis) {
    source.shape[axis] = work.source.length(pass.sources[axis]);
    source.strides[axis] = work.source.stride(pass.sources[axis]);
  }
  for_each_frame<Pass>(work, kAnyBlocks, [&](Indices<To> at, Team team) {
    const Picture to = picture_of<Pass>(work.target, at, Pass::to);
    AxisScaling depth{0, 1, 1, 0, 1};
    Index slice = 0;
    if constexpr (Pass::d_axis >= 0) {
      depth = scaling_of(pass.D), slice = at[Pass::d_axis];
      at[Pass::d_axis] = Pass::is_nearest ? nearest_index(depth, slice) : 0;
    }
    const Picture from = picture_of<Pass>(source, at, Pass::from);
    const Index slice_stride = source.stride(Pass::d_axis);
    if constexpr (Pass::is_nearest) {
      take_nearest(pass, from, to, team);
    } else if constexpr (Pass::from == Scalar::uint8 && Pass::d_axis < 0) {
      blend_picture<short>(pass, from, to, team, depth, slice, slice_stride);
    } else {
      blend_picture<RealFor<Pass::from>>(pass, from, to, team, depth, slice, slice_stride);
    }
  });
}

}  // namespace augpad
