//! The scales, offsets and indices of a case: as plain values, and as the library takes them.

use rand::seq::index::sample;
use rand::{RngExt, SeedableRng};
use restride::{Array, Operation, Options, Order, Place, Result, View, ViewMut, s};

use crate::Case;
use crate::generate::Rng;

/// Seeded values. A list that the case has no use for is empty.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The scales and the offsets, in C order.
    pub factors: [Vec<f32>; 2],
    /// The slice at each place of the destination and of the source, or -1 to skip that place.
    pub slices: [Vec<i64>; 2],
}

impl Inputs {
    /// Random factors, and distinct random slices.
    pub fn new(case: &Case) -> Self {
        let rng = &mut Rng::seed_from_u64(case.bytes() as u64);
        let count = case
            .scale
            .as_ref()
            .map_or(0, |shape| shape.iter().product());
        let mut factors = [0.1..2.0, -3.0..3.0]
            .map(|range| Vec::from_iter((0..count).map(|_| rng.random_range(range.clone()))));
        if case.src.dtype.is_some_and(|it| it.is_complex()) {
            factors[1].fill(0.0);
        }
        let slices = [&case.dst, &case.src].map(|side| match side.pool {
            Some(pool) => sample(rng, pool, case.shape[case.axis])
                .iter()
                .map(|it| it as i64)
                .collect(),
            None => Vec::new(),
        });
        Self { factors, slices }
    }
}

/// Inputs in arrays.
pub struct Held<'c> {
    case: &'c Case,
    /// The scale, the offset, and the indices of the destination and of the source.
    pub arrays: [Option<Array>; 4],
    /// What stands for a factor that has no array.
    numbers: [f32; 2],
    skips: bool,
}

/// Values of any type as an array in a place. If `spaced`, they lie backwards and apart.
fn array<T: bytemuck::Pod>(
    values: impl Iterator<Item = T>,
    shape: &[usize],
    spaced: bool,
    place: Place,
) -> Result<Array> {
    let dense = Array::from_vec(values.collect(), shape)?;
    let Some((first, rest)) = shape.split_first().filter(|_| spaced) else {
        return Ok(dense.view().to_array(Order::C, place)?.into_dyn());
    };
    let mut spaced = Array::<T>::zeros(&[&[2 * first], rest].concat(), place)?.slice(s![..;-2])?;
    spaced.copy_from(&dense).map(|()| spaced.into_dyn())
}

impl<'c> Held<'c> {
    /// As `float32` and `int64` arrays in one place.
    pub fn new(case: &'c Case, inputs: &Inputs, place: Place) -> Result<Self> {
        Self::build(case, inputs, &[place], &mut |_| 0)
    }

    /// In random ones of these places, with random types and strides, and some indices from the end.
    pub fn varied(
        case: &'c Case,
        inputs: &Inputs,
        places: &[Place],
        rng: &mut Rng,
    ) -> Result<Self> {
        Self::build(case, inputs, places, &mut |count| {
            rng.random_range(0..count)
        })
    }

    /// `pick` says which of so many ways to take.
    fn build(
        case: &'c Case,
        inputs: &Inputs,
        places: &[Place],
        pick: &mut dyn FnMut(usize) -> usize,
    ) -> Result<Self> {
        let mut held = Self {
            case,
            arrays: Default::default(),
            numbers: inputs
                .factors
                .each_ref()
                .map(|it| it.first().copied().unwrap_or(0.0)),
            skips: inputs.slices.iter().flatten().any(|&slice| slice < 0),
        };
        for (at, values) in inputs.factors.iter().enumerate() {
            let is_number =
                (values.len() == 1 && pick(2) == 1) || values.iter().all(|&it| it == 0.0);
            let (Some(shape), false) = (&case.scale, is_number) else {
                continue;
            };
            let (values, spaced, place) = (
                values.iter().copied(),
                pick(3) == 1,
                places[pick(places.len())],
            );
            held.arrays[at] = Some(match pick(2) {
                0 => array(values, shape, spaced, place),
                _ => array(values.map(f64::from), shape, spaced, place),
            }?);
        }
        for (at, (side, slices)) in [&case.dst, &case.src]
            .into_iter()
            .zip(&inputs.slices)
            .enumerate()
        {
            let Some(pool) = side.pool else { continue };
            let (kind, shape, spaced, place) = (
                pick(3),
                &[slices.len()],
                pick(3) == 1,
                places[pick(places.len())],
            );
            let wraps = kind < 2 && !held.skips;
            let values = slices
                .iter()
                .map(|slice| slice - pool as i64 * i64::from(wraps && pick(3) == 1));
            held.arrays[2 + at] = Some(match kind {
                0 => array(values, shape, spaced, place),
                2 if !held.skips => array(values.map(|it| it as u32), shape, spaced, place),
                _ => array(values.map(|it| it as i32), shape, spaced, place),
            }?);
        }
        Ok(held)
    }

    /// The case's operation on this source.
    pub fn operation<'v, 'a: 'v>(&'a self, src: &'v View<'a>) -> Operation<'v, 'a> {
        let [scale, offset] = [0, 1].map(|at| {
            self.arrays[at]
                .as_ref()
                .map_or(self.numbers[at].into(), restride::Factor::from)
        });
        let mut operation = match self.case.scale {
            Some(_) => Operation::rescale(src, scale, offset),
            None => Operation::cast(src),
        };
        if let Some(indices) = &self.arrays[2] {
            operation = operation.scatter(self.case.axis, indices);
        }
        if let Some(indices) = &self.arrays[3] {
            operation = operation.gather(self.case.axis, indices);
        }
        if self.skips {
            operation.skip_negative()
        } else {
            operation
        }
    }

    /// Does the case as a user would.
    pub fn run(&self, dst: &mut ViewMut, src: &View, options: Options) -> Result<()> {
        match self.case.is_plain() {
            true => dst.copy_with(src, options),
            false => dst.apply_with(self.operation(src), options),
        }
    }
}
