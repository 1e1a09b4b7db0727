//! Operations that no one kernel or loop can do, because their sides overlap or lie apart.
//!
//! ```text
//! source --gather--> buffer --copy--> buffer --scatter--> destination
//! ```
//!
//! The conversion goes with the first step if it narrows, and with the last if it widens, so the
//! copy carries the narrower type. A step with nothing to do is left out.

use restride_layout::Axes;

use super::{Checked, Operands, Owned};
use crate::copy::{Options, copy};
use crate::problem::{DST, DST_INDEX, OFFSET, SCALE, SRC, SRC_INDEX};
use crate::{Array, DType, Order, Place, Result, Slice};

/// The most bytes in a buffer, where the sides lie apart.
const PIECE: usize = 16 << 20;

/// Does the operation with a buffer in each side's place. Unless the sides lie `apart`, the two
/// are one, and all of the source is read first.
pub(super) fn run(
    operands: &Operands,
    places: [Place; 2],
    apart: bool,
    options: &Options,
) -> Result<()> {
    let shape = operands.shape();
    let mut slices = operands.slices(options)?;
    // The last step must leave alone what the first has skipped.
    if let [dst @ None, Some(src)] = &mut slices
        && src.contains(&-1)
    {
        *dst = Some(
            (0..)
                .zip(&*src)
                .map(|(place, &slice)| if slice < 0 { -1 } else { place })
                .collect(),
        );
    }
    let indices = slices.map(|it| {
        it.map(|it| Array::from_vec(it, &[shape[operands.indexed().map_or(0, |it| it.0)]]))
            .transpose()
    });
    let [dst_indices, src_indices] = indices;
    let indices = [dst_indices?, src_indices?];

    let mut whole = Owned {
        sides: Default::default(),
        rules: operands.rules,
    };
    for (at, side) in operands.from(DST).take_while(|(at, _)| *at < DST_INDEX) {
        whole.sides[at] = Some((
            Box::new(side.raw.with(operands.spread(at, side, &shape)?)),
            side.guard,
        ));
    }
    for (side, indices) in indices.iter().enumerate() {
        whole.sides[DST_INDEX + side] = indices
            .as_ref()
            .map(|it| (Box::new(it.raw.clone()), it.side().guard));
    }
    (whole.rules.axes, whole.rules.skips_negative) =
        ([operands.indexed().map_or(0, |it| it.0); 2], true);
    whole.run_in_pieces(places, apart, options)
}

impl Owned<'_> {
    fn run_in_pieces(&self, places: [Place; 2], apart: bool, options: &Options) -> Result<()> {
        let operands = self.operands();
        let ([dst, src], shape) = (operands.ends(), operands.shape());
        let mut order = Axes::from_iter(0..shape.len());
        order.sort_by_key(|&axis| {
            std::cmp::Reverse(dst.raw.layout.byte_strides()[axis].unsigned_abs())
        });
        let bytes = shape.iter().fold(
            dst.raw.dtype.size().min(src.raw.dtype.size()),
            |bytes, n| bytes.saturating_mul(*n),
        );
        let Some(&axis) = order
            .iter()
            .find(|&&axis| apart && bytes > PIECE && shape[axis] > 1)
        else {
            return run_piece(operands, Order::Axes(&order), places, apart, options);
        };
        let half = shape[axis].div_ceil(2);
        for slice in [Slice::from(..half), Slice::from(half..)] {
            let (mut part, is_indexed) = (
                self.clone(),
                operands.indexed().is_some_and(|it| it.0 == axis),
            );
            for (at, (raw, _)) in part
                .sides
                .iter_mut()
                .enumerate()
                .filter_map(|(at, side)| Some((at, side.as_mut()?)))
            {
                raw.layout = match at {
                    DST_INDEX | SRC_INDEX if is_indexed => raw.layout.slice_axis(0, slice)?,
                    DST_INDEX | SRC_INDEX => continue,
                    DST | SRC if is_indexed && self.sides[DST_INDEX + at].is_some() => continue,
                    _ => raw.layout.slice_axis(axis, slice)?,
                };
            }
            part.run_in_pieces(places, apart, options)?;
        }
        Ok(())
    }
}

fn run_piece(
    operands: Operands,
    order: Order,
    places: [Place; 2],
    apart: bool,
    options: &Options,
) -> Result<()> {
    let [dst, src] = operands.ends();
    let converts = operands.rules.factors.is_some() || dst.raw.dtype != src.raw.dtype;
    let narrows = converts && dst.raw.dtype.size() <= src.raw.dtype.size();
    let [mut last, mut first] = [operands; 2];
    (first.sides[DST_INDEX], last.sides[SRC_INDEX]) = (None, None);
    let plain = if narrows { &mut last } else { &mut first };
    (
        plain.rules.converts,
        plain.rules.factors,
        plain.sides[SCALE],
        plain.sides[OFFSET],
    ) = (false, None, None, None);

    // A source that repeats is expanded only by the last step.
    let has_first = narrows || first.sides[SRC_INDEX].is_some();
    let src = if has_first {
        src.view()
    } else {
        src.unrepeated(None)?
    };
    let shape = if has_first {
        operands.shape()
    } else {
        src.shape().iter().copied().collect()
    };
    let dtype: DType = if narrows { dst.raw.dtype } else { src.dtype() };
    let buffer = |side: usize, is_needed: bool| {
        is_needed
            .then(|| <Array>::unwritten(&shape, dtype, order, places[side]))
            .transpose()
    };
    let has_last = (converts && !narrows) || last.sides[DST_INDEX].is_some();
    let (packed, arrived) = (
        buffer(SRC, has_first || !apart)?,
        buffer(DST, has_last && apart)?,
    );

    let mut held = src.side();
    if let Some(packed) = &packed {
        first.with(SRC, held).with(DST, packed.side()).run(
            &options.for_memory(packed.memory()),
            &mut Checked::default(),
        )?;
        held = packed.side();
    }
    if let Some(arrived) = &arrived {
        copy(arrived.side(), held, options)?;
        held = arrived.side();
    }
    match has_last {
        true => last
            .with(SRC, held)
            .run(&options.for_memory(dst.raw.memory), &mut Checked::default()),
        false => copy(dst, held, options),
    }
}
