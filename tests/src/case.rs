//! One copy, described without any of the library's types.

use std::error::Error;
use std::path::Path;

use restride::{DType, Layout, View, ViewMut};
use serde::{Deserialize, Serialize};

/// One side of a copy, in a buffer of its own. All figures are bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Side {
    /// The stride of each axis.
    pub strides: Vec<isize>,
    /// Where index zero lies.
    pub offset: isize,
    /// The size of the buffer.
    pub len: usize,
}

/// A copy between two buffers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    /// What to call it in reports.
    pub name: String,
    /// The bytes in an element.
    pub itemsize: usize,
    /// The extent of each axis.
    pub shape: Vec<usize>,
    /// The side that is read.
    pub src: Side,
    /// The side that is written.
    pub dst: Side,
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
            let scaled = case
                .src
                .scale(case.itemsize)
                .and(case.dst.scale(case.itemsize));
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
        for side in [&mut case.src, &mut case.dst] {
            for figure in side.strides.iter_mut().chain([&mut side.offset]) {
                *figure /= case.itemsize as isize;
            }
            side.len /= case.itemsize;
        }
        serde_json::json!(case)
    }

    /// The bytes that it writes.
    pub fn bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.itemsize
    }

    /// The layout of one of its sides.
    pub fn layout(&self, side: &Side) -> restride::Result<Layout> {
        Ok(
            Layout::byte_strided(&self.shape, &side.strides, self.itemsize)?
                .with_byte_offset(side.offset)?,
        )
    }

    /// Its two views, over buffers that are at least large enough.
    pub fn views<'a>(
        &self,
        dst: ViewMut<'a, u8>,
        src: View<'a, u8>,
    ) -> restride::Result<(ViewMut<'a>, View<'a>)> {
        let dtype = DType::bytes(self.itemsize);
        Ok((
            dst.into_strided(self.layout(&self.dst)?, dtype)?,
            src.as_strided(self.layout(&self.src)?, dtype)?,
        ))
    }
}
