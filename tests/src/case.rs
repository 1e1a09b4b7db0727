//! One copy, described without any of the library's types.

use std::error::Error;
use std::path::Path;

use restride::{DType, Layout, View, ViewMut};
use serde::{Deserialize, Serialize};

use crate::oracle::Type;

/// One side of a copy, in a buffer of its own. All figures are bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Side {
    /// The stride of each axis.
    pub strides: Vec<isize>,
    /// Where index zero lies.
    pub offset: isize,
    /// The size of the buffer.
    pub len: usize,
    /// The type of its elements, where they are not just the case's `itemsize` of bytes.
    pub dtype: Option<Type>,
    /// Whether that has the other byte order.
    #[serde(default)]
    pub swapped: bool,
    /// If indices pick its slices along the case's axis, how many it has.
    pub pool: Option<usize>,
}

/// A copy between two buffers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Case {
    /// What to call it in reports.
    pub name: String,
    /// The bytes in an element of a side that has no type.
    #[serde(default)]
    pub itemsize: usize,
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// The side that is read.
    pub src: Side,
    /// The side that is written.
    pub dst: Side,
    /// If it rescales, the shape of the scale and the offset.
    pub scale: Option<Vec<usize>>,
    /// The axis of any indices.
    #[serde(default)]
    pub axis: usize,
}

impl Side {
    /// The smallest buffer that holds these strides, after `lead` spare bytes.
    pub fn tight(shape: &[usize], strides: Vec<isize>, itemsize: usize, lead: usize) -> Self {
        let reaches = || {
            shape
                .iter()
                .zip(&strides)
                .map(|(&n, stride)| n.saturating_sub(1) as isize * stride)
        };
        let offset = lead as isize - reaches().filter(|reach| *reach < 0).sum::<isize>();
        let len =
            (offset + reaches().filter(|reach| *reach > 0).sum::<isize>()) as usize + itemsize;
        Self {
            strides,
            offset,
            len,
            ..Self::default()
        }
    }

    fn scale(&mut self, by: usize) -> Option<()> {
        for stride in self.strides.iter_mut().chain([&mut self.offset]) {
            *stride = stride.checked_mul(by.try_into().ok()?)?;
        }
        self.len = self.len.checked_mul(by)?;
        Some(())
    }
}

impl Case {
    /// A case from strides in elements, in buffers that just hold them.
    pub fn new(itemsize: usize, shape: &[usize], src: &[isize], dst: &[isize]) -> Self {
        let side = |strides: &[isize]| {
            Side::tight(
                shape,
                strides
                    .iter()
                    .map(|stride| stride * itemsize as isize)
                    .collect(),
                itemsize,
                0,
            )
        };
        Self {
            name: format!("{shape:?} of {itemsize} bytes"),
            itemsize,
            shape: shape.into(),
            src: side(src),
            dst: side(dst),
            ..Self::default()
        }
    }

    /// A copy into C order from the given strides in elements.
    pub fn to_dense(itemsize: usize, shape: &[usize], src: &[isize]) -> Self {
        let dense = (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize);
        Self::new(itemsize, shape, src, &dense.collect::<Vec<_>>())
    }

    /// A copy into C order from a C-order array of shape `base` with its axes permuted.
    pub fn permuted(itemsize: usize, base: &[usize], axes: &[usize]) -> Self {
        let shape: Vec<_> = axes.iter().map(|&axis| base[axis]).collect();
        let strides = axes
            .iter()
            .map(|&axis| base[axis + 1..].iter().product::<usize>() as isize);
        Self::to_dense(itemsize, &shape, &strides.collect::<Vec<_>>())
    }

    /// The same case under another name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    /// Reads a JSON list of cases, in which figures count elements.
    pub fn load(path: &Path) -> Result<Vec<Self>, Box<dyn Error + Send + Sync>> {
        let mut cases: Vec<Self> = serde_json::from_slice(&std::fs::read(path)?)?;
        for case in &mut cases {
            let [dst, src] = case.sizes();
            let scaled = case.src.scale(src).and(case.dst.scale(dst));
            scaled.ok_or_else(|| format!("{}: its sizes overflow", case.name))?;
            for side in [&case.src, &case.dst] {
                let fits = case
                    .layout(side)
                    .and_then(|layout| Ok(layout.check_fits(side.len)?));
                fits.map_err(|error| format!("{}: {error}", case.name))?;
            }
        }
        Ok(cases)
    }

    /// The case as [`Case::load`] reads it. Its figures must be whole elements.
    pub fn to_json(&self) -> serde_json::Value {
        let mut case = self.clone();
        for (side, size) in [&mut case.dst, &mut case.src].into_iter().zip(self.sizes()) {
            for figure in side.strides.iter_mut().chain([&mut side.offset]) {
                *figure /= size as isize;
            }
            side.len /= size;
        }
        serde_json::json!(case)
    }

    /// The bytes that it writes.
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.size(&self.dst)
    }

    /// The type of one side's elements.
    pub fn dtype(&self, side: &Side) -> DType {
        let dtype = side
            .dtype
            .map_or_else(|| DType::bytes(self.itemsize), Type::dtype);
        if side.swapped { dtype.swapped() } else { dtype }
    }

    /// The bytes in one of them.
    pub fn size(&self, side: &Side) -> usize {
        side.dtype.map_or(self.itemsize, Type::size)
    }

    fn sizes(&self) -> [usize; 2] {
        [&self.dst, &self.src].map(|side| self.size(side))
    }

    /// The shape of one side, with all its slices.
    pub fn shape_of(&self, side: &Side) -> Vec<usize> {
        let mut shape = self.shape.clone();
        side.pool.inspect(|&pool| shape[self.axis] = pool);
        shape
    }

    /// Whether elements change on their way.
    pub fn converts(&self) -> bool {
        self.scale.is_some() || self.dtype(&self.dst) != self.dtype(&self.src)
    }

    /// Whether `copy_from` does it.
    pub fn is_plain(&self) -> bool {
        !self.converts() && self.dst.pool.or(self.src.pool).is_none()
    }

    /// How many elements of a dense scale each axis steps over.
    pub fn factor_steps(&self) -> Vec<isize> {
        let (mut steps, mut below) = (vec![0; self.shape.len()], 1);
        for (step, &extent) in steps
            .iter_mut()
            .rev()
            .zip(self.scale.iter().flatten().rev())
        {
            *step = if extent > 1 { below } else { 0 };
            below *= extent as isize;
        }
        steps
    }

    /// The layout of one of its sides.
    pub fn layout(&self, side: &Side) -> restride::Result<Layout> {
        Ok(
            Layout::byte_strided(&self.shape_of(side), &side.strides, self.size(side))?
                .with_byte_offset(side.offset)?,
        )
    }

    /// Its two views, over buffers that are at least large enough.
    pub fn views<'a>(
        &self,
        dst: ViewMut<'a, u8>,
        src: View<'a, u8>,
    ) -> restride::Result<(ViewMut<'a>, View<'a>)> {
        Ok((
            dst.into_strided(self.layout(&self.dst)?, self.dtype(&self.dst))?,
            src.as_strided(self.layout(&self.src)?, self.dtype(&self.src))?,
        ))
    }
}
